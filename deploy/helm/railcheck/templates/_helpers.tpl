{{/* A StatefulSet's name may have 52 characters, and "-controller" takes 11. */}}
{{- define "railcheck.name" -}}
{{- $name := .Release.Name | replace "." "-" -}}
{{- if not (and (contains "railcheck" $name) (regexMatch "^[a-z]" $name)) -}}
  {{- $name = print "railcheck-" $name -}}
{{- end -}}
{{- if gt (len $name) 41 -}}
  {{- $name = print (trunc 34 $name) "-" (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{/* The name that agents dial, and that the controller's certificate must have. */}}
{{- define "railcheck.host" -}}
{{ include "railcheck.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "railcheck.httpAddress" -}}
{{ include "railcheck.name" . }}-http.{{ .Release.Namespace }}.svc:9470
{{- end }}

{{/* These take (list $ COMPONENT). */}}
{{- define "railcheck.selector" -}}
app.kubernetes.io/name: railcheck
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "railcheck.labels" -}}
{{- $root := first . -}}
{{ include "railcheck.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ print $root.Chart.Name "-" $root.Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes (list $ LABELS), which win over the chart's. */}}
{{- define "railcheck.labelsWith" -}}
{{- $own := include "railcheck.labels" (list (first .) "monitoring") | fromYaml -}}
{{- mergeOverwrite $own (last . | default dict) | toYaml -}}
{{- end }}

{{/* Takes (list $ COMPONENT), and gives what the specs of both pods have. */}}
{{- define "railcheck.podSpec" -}}
{{- $root := first . -}}
enableServiceLinks: false
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- $own := get $root.Values (last .) }}
{{- range $key := list "nodeSelector" "affinity" "tolerations" "priorityClassName" }}
{{- with get $own $key }}
{{ toYaml (dict $key .) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "railcheck.image" -}}
image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* The image's user. Through fsGroup it can read its key and write its volume. */}}
{{- define "railcheck.unprivilegedUser" -}}
runAsNonRoot: true
runAsUser: 65532
runAsGroup: 65532
fsGroup: 65532
fsGroupChangePolicy: OnRootMismatch
{{- end }}

{{- define "railcheck.transportFlag" -}}
{{ ternary "--insecure" "--tls-dir=/etc/railcheck/tls" .Values.tls.insecure }}
{{- end }}

{{/* The whole folder: a subPath would never see a renewed certificate. */}}
{{- define "railcheck.tlsMount" -}}
- {name: tls, mountPath: /etc/railcheck/tls, readOnly: true}
{{- end }}

{{/* Takes the Secret's name. With `items`, the pod's events name a key that it lacks. */}}
{{- define "railcheck.tlsVolume" -}}
- name: tls
  secret:
    secretName: {{ quote . }}
    defaultMode: 288  # 0440
    items:
      - {key: ca.crt, path: ca.crt}
      - {key: tls.crt, path: tls.crt}
      - {key: tls.key, path: tls.key}
{{- end }}

{{/* Takes (list $ PATH). files/ holds links into the repository's dashboards/. */}}
{{- define "railcheck.linkedFile" -}}
{{- $text := (first .).Files.Get (last .) -}}
{{- if not (contains "\n" $text) -}}
  {{- fail (print (last .) " is missing from the chart: it is a symbolic link into dashboards/, so install from a whole checkout, or from the archive that `helm package` makes there") -}}
{{- end -}}
{{- $text -}}
{{- end }}
