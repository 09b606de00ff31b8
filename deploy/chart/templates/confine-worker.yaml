{{- /* RBAC cannot limit a patch to annotations, and whoever can change a pod template can read any Secret by it. */}}
{{- if .Values.confineWorker }}
{{- $who := list . "worker" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "podfit.clusterMetadata" $who | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], resources: [pods], operations: [UPDATE]}
      {{- range include "podfit.workloadRules" (list . "[]") | fromYamlArray }}
      - {apiGroups: {{ toJson .apiGroups }}, apiVersions: ["*"], resources: {{ toJson .resources }}, operations: [UPDATE]}
      {{- end }}
  matchConditions:
    - name: by-the-worker
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ include "podfit.name" $who }}"
  validations:
    - expression: >-
        object.?spec == oldObject.?spec
        && object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
      message: podfit's worker may change only annotations here; see the chart's value confineWorker
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "podfit.clusterMetadata" $who | nindent 2 }}
spec:
  policyName: {{ include "podfit.clusterName" $who }}
  validationActions: [Deny]
{{- end }}
