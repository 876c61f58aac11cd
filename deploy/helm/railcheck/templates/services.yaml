apiVersion: v1
kind: Service
metadata:
  name: {{ include "railcheck.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "railcheck.labels" (list . "controller") | nindent 4 }}
  {{- with .Values.controller.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.controller.service.type }}
  selector: {{- include "railcheck.selector" (list . "controller") | nindent 4 }}
  ports:
    # To a service mesh it is plain TCP, so that the certificates pass from end to end.
    - {name: grpc, port: 7470, targetPort: grpc, appProtocol: tcp}
---
# The pages have no login, so they stay inside the cluster when the Service above does not.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "railcheck.name" . }}-http
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "railcheck.labels" (list . "http") | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "railcheck.selector" (list . "controller") | nindent 4 }}
  ports:
    - {name: http, port: 9470, targetPort: http}
