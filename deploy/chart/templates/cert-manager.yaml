{{- /* A lasting authority signs the serving certificate, so a renewal never outruns the injected bundle. */}}
{{- if and .Values.webhook.enabled (eq .Values.webhook.certificate.source "cert-manager") }}
{{- $name := include "podfit.name" (list . "webhook") }}
{{- $authority := include "podfit.name" (list . "authority") }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "podfit.metadata" (list . "authority") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "podfit.metadata" (list . "authority") | nindent 2 }}
spec:
  isCA: true
  commonName: podfit webhook authority
  duration: 87600h
  secretName: {{ $authority }}
  issuerRef: {name: {{ $authority }}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "podfit.metadata" (list . "webhook") | nindent 2 }}
spec:
  ca: {secretName: {{ $authority }}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "podfit.metadata" (list . "webhook") | nindent 2 }}
spec:
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  secretName: {{ $name }}-tls
  issuerRef: {name: {{ $name }}}
{{- end }}
