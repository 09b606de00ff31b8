{{/* What every pod here shares: the restricted Pod Security level, and where it runs. */}}
{{- define "podfit.podSettings" -}}
# Variables such as PODFIT_WEBHOOK_PORT would be read as settings.
enableServiceLinks: false
securityContext:
  {{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
  {{- $context := deepCopy (.Values.podSecurityContext | default dict) }}
  {{- /* restricted-v2 admits only ids from the namespace's range, and fills those in. */}}
  {{- range $id := list "runAsUser" "runAsGroup" "fsGroup" }}
  {{- if and (include "podfit.onOpenShift" $) (eq (get $context $id | int) 65532) }}
  {{- $_ := unset $context $id }}
  {{- end }}
  {{- end }}
  {{- merge $context $restricted | toYaml | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "podfit.onOpenShift" -}}
{{ if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true{{ end }}
{{- end }}

{{- define "podfit.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- define "podfit.flagValue" -}}
{{ if kindIs "string" . }}{{ . }}{{ else if kindIs "slice" . }}{{ join "," . }}{{ else }}{{ toJson . }}{{ end }}
{{- end }}

{{- define "podfit.scopeArguments" -}}
{{- $valueOf := dict
  "controllers" "controllers"
  "lease-namespace" "leaseNamespace"
  "vpa-object-namespace" "watchNamespace"
  "ignored-vpa-object-namespaces" "ignoredNamespaces"
  "dynamic-resources" "dynamicResources" }}
{{- if hasKey .Values.flags "http-address" }}
{{- fail "flags.http-address cannot be set: the probes use port 9316, or webhook.healthPort" }}
{{- end }}
{{- if hasKey .Values.flags "keep-sizes" }}
{{- fail "set the value keepSizes in place of flags.keep-sizes, so that an uninstall follows it" }}
{{- end }}
{{- range $flag, $value := $valueOf }}
{{- if hasKey $.Values.flags $flag }}
{{- fail (printf "set the value %s in place of flags.%s, so that the permissions follow it" $value $flag) }}
{{- end }}
{{- with get $.Values $value }}
- --{{ $flag }}={{ include "podfit.flagValue" . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "podfit.temporalVariables" -}}
{{- with .Values.temporal }}
{{- $secured := or .apiKey.secretName .tls.enabled .tls.serverName .tls.caSecretName .tls.clientSecretName }}
{{- if and .devServer.enabled (or .address $secured) }}
{{- fail "temporal.devServer takes no temporal.address, temporal.apiKey or temporal.tls" }}
{{- end }}
{{- $address := ternary (printf "%s:7233" (include "podfit.name" (list $ "temporal"))) .address .devServer.enabled -}}
- name: TEMPORAL_ADDRESS
  value: {{ required "set temporal.address, or temporal.devServer.enabled=true for a first try" $address | quote }}
- {name: TEMPORAL_NAMESPACE, value: {{ quote .namespace }}}
{{- if $secured }}
- {name: TEMPORAL_TLS, value: "true"}
{{- end }}
{{- if .apiKey.secretName }}
- name: TEMPORAL_API_KEY
  valueFrom:
    secretKeyRef: {name: {{ quote .apiKey.secretName }}, key: {{ quote .apiKey.key }}}
{{- end }}
{{- with .tls.serverName }}
- {name: TEMPORAL_TLS_SERVER_NAME, value: {{ quote . }}}
{{- end }}
{{- if .tls.caSecretName }}
- {name: TEMPORAL_TLS_SERVER_CA_CERT_PATH, value: /etc/podfit/temporal-ca/ca.crt}
{{- end }}
{{- if .tls.clientSecretName }}
- {name: TEMPORAL_TLS_CLIENT_CERT_PATH, value: /etc/podfit/temporal-client/tls.crt}
- {name: TEMPORAL_TLS_CLIENT_KEY_PATH, value: /etc/podfit/temporal-client/tls.key}
{{- end }}
{{- end }}
{{- end }}
