{{/* What the schema cannot say well. Each prints a line for each problem: its cause and its fix. */}}

{{- define "railcheck.problems" -}}
{{- if not .Values.image.repository }}
- image.repository is empty, and no image is published; build deploy/docker/Dockerfile, push it, and give its name
{{- end }}
{{- include "railcheck.fabricProblems" . }}
{{- include "railcheck.tlsProblems" . }}
{{- if not (or .Values.agent.rdmaResources .Values.agent.privileged) }}
- the agents have no way to the RDMA devices; give a device plugin's resource in agent.rdmaResources, or set agent.privileged=true
{{- end }}
{{- if and .Values.agent.privileged (not .Values.agent.runAsRoot) }}
- agent.privileged runs as root; remove agent.runAsRoot=false, or use agent.rdmaResources instead
{{- end }}
{{- end }}

{{- define "railcheck.tlsProblems" -}}
{{- $tls := .Values.tls }}
{{- if $tls.insecure }}
  {{- if or $tls.controllerSecret $tls.agentSecret .Values.controller.http.tls }}
- tls.insecure excludes tls.controllerSecret, tls.agentSecret and controller.http.tls; remove it, or them
  {{- end }}
{{- else }}
  {{- if not $tls.controllerSecret }}
- tls.controllerSecret is empty; run `railcheck certs controller {{ include "railcheck.host" . }}` and `kubectl --namespace {{ .Release.Namespace }} create secret generic NAME --from-file=certs/controller`, and give that NAME
  {{- end }}
  {{- if not $tls.agentSecret }}
- tls.agentSecret is empty; run `railcheck certs fleet` and `kubectl --namespace {{ .Release.Namespace }} create secret generic NAME --from-file=certs/fleet`, and give that NAME
  {{- else if eq $tls.agentSecret $tls.controllerSecret }}
- tls.agentSecret is the controller's Secret; give the agents their own, from `railcheck certs fleet`
  {{- end }}
{{- end }}
{{- end }}

{{- define "railcheck.fabricProblems" -}}
{{- $fabric := .Values.fabric }}
{{- $sources := len (compact (list $fabric.file $fabric.existingConfigMap $fabric.discover)) }}
{{- if eq $sources 0 }}
- there is no fabric file; give --set-file fabric.file=fabric.yaml or fabric.existingConfigMap, or fabric.discover=true to start without one
{{- else if gt $sources 1 }}
- fabric.file, fabric.existingConfigMap and fabric.discover exclude each other; give one
{{- end }}
{{- $parsed := fromYaml ($fabric.file | default "") }}
{{- if and $fabric.file $parsed.Error }}
- fabric.file is not the text of a fabric file; give it with --set-file, not --set, once `railcheck check` accepts it ({{ $parsed.Error | replace "\n" " " }})
{{- else }}
  {{- range $key := list "cabling" "hostfile" }}
    {{- $name := get $parsed $key | default "" | toString }}
    {{- if get $fabric $key }}
      {{- if not $name }}
- fabric.{{ $key }} is given, but fabric.file has no key `{{ $key }}`; add `{{ $key }}: NAME` to it
      {{- else if or (eq $name "fabric.yaml") (not (regexMatch "^(\\./)?\\w[-.\\w]*$" $name)) }}
- fabric.file has `{{ $key }}: {{ $name }}`, which a ConfigMap cannot hold; use a name of letters, digits, '-', '_' and '.', with no folder
      {{- end }}
    {{- else if and $name (not (isAbs $name)) }}
- fabric.file has `{{ $key }}: {{ $name }}`; give that file with --set-file fabric.{{ $key }}={{ $name }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $bytes := 0 }}
{{- range $key := list "file" "cabling" "hostfile" }}
  {{- $text := get $fabric $key | default "" }}
  {{- $bytes = add $bytes (len $text) }}
  {{- if regexMatch "[\\x00\\x{FFFD}]" $text }}
- fabric.{{ $key }} is not UTF-8, and Helm would garble it; save it as UTF-8, or use fabric.existingConfigMap
  {{- end }}
{{- end }}
{{- if gt $bytes 1048576 }}
- the fabric's files have {{ $bytes }} bytes, and a ConfigMap holds 1 MiB; mount the cabling file with controller.extraVolumes and controller.extraVolumeMounts, and name it by its absolute path
{{- end }}
{{- end }}
