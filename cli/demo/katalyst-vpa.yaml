# A Deployment, and a Katalyst VPA that resizes its pods in place.
#
#   podfit plan -f katalyst-vpa.yaml     # what would change; needs no cluster
#   kubectl apply -f katalyst-vpa.yaml
#   kubectl apply -f katalyst-vpa.yaml --server-side --subresource=status
#
# A VPA's targets are in its status, which a plain apply leaves out, so the last command (kubectl 1.32 or later)
# sets them. In production a recommender does.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    spd.katalyst.kubewharf.io/enable: "true"
spec:
  replicas: 4
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: app
          image: nginx:1.27
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {cpu: 200m, memory: 128Mi}
---
apiVersion: autoscaling.katalyst.kubewharf.io/v1alpha1
kind: KatalystVerticalPodAutoscaler
metadata:
  name: web
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  updatePolicy:
    podUpdatingStrategy: Inplace
  resourcePolicy:
    containerPolicies:
      - containerName: app
        controlledResources: [cpu, memory]
status:
  containerResources:
    - containerName: app
      requests:
        target: {cpu: 250m, memory: 128Mi}
      limits:
        target: {cpu: 500m, memory: 256Mi}
