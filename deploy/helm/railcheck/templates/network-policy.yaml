{{- with .Values.controller.http.allowFrom }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "railcheck.name" $ }}-controller
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "railcheck.labels" (list $ "controller") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "railcheck.selector" (list $ "controller") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # Agents come from their nodes' addresses, which no pod selector matches.
    - ports: [{port: grpc}]
    - ports: [{port: http}]
      from: {{- toYaml . | nindent 8 }}
{{- end }}
