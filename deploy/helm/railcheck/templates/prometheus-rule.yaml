{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "railcheck.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "railcheck.labelsWith" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec: {{- include "railcheck.linkedFile" (list . "files/alerts.yaml") | nindent 2 }}
{{- end }}
