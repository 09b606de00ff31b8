# A Katalyst VPA that has podfit size a Deployment from its usage. Nothing is cut until 24 hours of it have been seen.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - name: app
          image: nginx:1.27
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {cpu: 500m, memory: 256Mi}
---
apiVersion: autoscaling.katalyst.kubewharf.io/v1alpha1
kind: KatalystVerticalPodAutoscaler
metadata:
  name: shop
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
  updatePolicy:
    podUpdatingStrategy: Inplace
  resourcePolicy:
    algorithmPolicy:
      recommender: podfit
    containerPolicies:
      - containerName: app
        controlledResources: [cpu, memory] # A policy's default is [cpu].
        maxAllowed: {cpu: "2", memory: 2Gi}
