{{- with .Values.fabric.file }}
{{- $parsed := fromYaml . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "railcheck.name" $ }}-fabric
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "railcheck.labels" (list $ "controller") | nindent 4 }}
data:
  {{- /* Quoting keeps every byte, where a block would lose carriage returns and byte order marks. */}}
  fabric.yaml: {{ quote . }}
  {{- range $key := list "cabling" "hostfile" }}
  {{- with get $.Values.fabric $key }}
  {{ get $parsed $key | toString | base | quote }}: {{ quote . }}
  {{- end }}
  {{- end }}
{{- end }}
