# A hand-written SPD for the Deployment of usage.yaml. podfit keeps its sentinel and hash, and never deletes it.
# Apply it first, or podfit creates one of its own.
apiVersion: workload.katalyst.kubewharf.io/v1alpha1
kind: ServiceProfileDescriptor
metadata:
  name: shop
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
  baselinePercent: 20
  businessIndicator:
    - name: RPCLatency
      indicators:
        - {indicatorLevel: UpperBound, value: 80}
