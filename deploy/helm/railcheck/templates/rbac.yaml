{{- $account := print (include "railcheck.name" .) "-controller" }}
{{- $rbac := .Values.controller.rbac }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "railcheck.labels" (list . "controller") | nindent 4 }}
automountServiceAccountToken: false
{{- if or $rbac.listPods $rbac.cordonNodes }}
{{- $role := print $account "." .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{- include "railcheck.labels" (list . "controller") | nindent 4 }}
rules:
  {{- if $rbac.listPods }}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  {{- end }}
  {{- if $rbac.cordonNodes }}
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels: {{- include "railcheck.labels" (list . "controller") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
