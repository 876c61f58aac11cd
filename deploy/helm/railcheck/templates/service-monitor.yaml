{{- if .Values.serviceMonitor.enabled }}
{{- $address := include "railcheck.httpAddress" . }}
{{- $tls := .Values.controller.http.tls }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "railcheck.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "railcheck.labelsWith" (list . .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "railcheck.selector" (list . "http") | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      scheme: {{ ternary "https" "http" $tls }}
      {{- if $tls }}
      tlsConfig:
        serverName: {{ include "railcheck.host" . }}
        ca:
          secret: {name: {{ quote .Values.tls.controllerSecret }}, key: ca.crt}
      {{- end }}
      relabelings:
        # RailcheckControllerDown looks for this job.
        - {action: replace, targetLabel: job, replacement: railcheck}
        # The pod's address would begin every series anew at each restart.
        - {action: replace, targetLabel: instance, replacement: {{ quote $address }}}
        {{- with .Values.serviceMonitor.reportUrl | default (ternary (print "https://" $address) "" $tls) }}
        - {action: replace, targetLabel: report_url, replacement: {{ trimSuffix "/" . | quote }}}
        {{- end }}
{{- end }}
