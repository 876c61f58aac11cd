{{/* One word for each node that can take an agent: whether it has the given resource. */}}
{{- define "railcheck.nodesHave" -}}
{{- $agent := (first .).Values.agent }}
{{- $wanted := last . }}
{{- range $node := (lookup "v1" "Node" "" "").items }}
  {{- $resources := dig "status" "capacity" dict $node }}
  {{- $takesAgent := true }}
  {{- range $label, $value := $agent.nodeSelector }}
    {{- $takesAgent = and $takesAgent (eq (dig "metadata" "labels" $label "" $node) $value) }}
  {{- end }}
  {{- range $resource, $_ := $agent.rdmaResources }}
    {{- $takesAgent = and $takesAgent (hasKey $resources $resource) }}
  {{- end }}
  {{- if $takesAgent }} {{ hasKey $resources $wanted }}{{ end }}
{{- end }}
{{- end }}

{{/*
The agents' runtime class. A pod cannot start on a node that lacks its class's runtime, so `auto` is
`nvidia` only if every node that can take an agent has NVIDIA's GPUs.
*/}}
{{- define "railcheck.runtimeClass" -}}
{{- $class := .Values.agent.runtimeClassName | default "" }}
{{- if ne $class "auto" }}
  {{- $class }}
{{- else if lookup "node.k8s.io/v1" "RuntimeClass" "" "nvidia" }}
  {{- $have := include "railcheck.nodesHave" (list . "nvidia.com/gpu") }}
  {{- if and $have (not (contains "false" $have)) }}nvidia{{ end }}
{{- end }}
{{- end }}

{{/* Not empty if the pod must be privileged for AMD's GPUs. Whoever has withheld root or SYS_ADMIN gets no such pod. */}}
{{- define "railcheck.amdGpus" -}}
{{- $agent := .Values.agent }}
{{- if and $agent.amdGpus $agent.runAsRoot (has "SYS_ADMIN" ($agent.capabilities | default list)) }}
  {{- if ne (toString $agent.amdGpus) "auto" }}true
  {{- else if contains "true" (include "railcheck.nodesHave" (list . "amd.com/gpu")) }}true
  {{- end }}
{{- end }}
{{- end }}
