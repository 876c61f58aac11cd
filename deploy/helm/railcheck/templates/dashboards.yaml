{{- if .Values.dashboards.enabled }}
{{- /* A chart that has lost its link must fail, not install no dashboard. */}}
{{- $_ := include "railcheck.linkedFile" (list . "files/dashboards/railcheck-overview.json") }}
{{- /* One each: `kubectl apply` copies an object into an annotation, which holds 256 KiB. */}}
{{- range $path, $json := .Files.Glob "files/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "railcheck.name" $ }}-dashboard-{{ base $path | trimPrefix "railcheck-" | trimSuffix ".json" }}
  namespace: {{ $.Values.dashboards.namespace | default $.Release.Namespace | quote }}
  labels: {{- include "railcheck.labelsWith" (list $ $.Values.dashboards.labels) | nindent 4 }}
  {{- with $.Values.dashboards.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{ base $path }}: | {{- toString $json | trim | nindent 4 }}
{{- end }}
{{- end }}
