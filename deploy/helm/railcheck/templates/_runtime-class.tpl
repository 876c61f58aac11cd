{{/*
The agents' runtime class. A pod cannot start on a node that lacks its class's runtime, so `auto` is
`nvidia` only if every node that can take an agent has NVIDIA's GPUs.
*/}}
{{- define "railcheck.runtimeClass" -}}
{{- $agent := .Values.agent }}
{{- $class := $agent.runtimeClassName | default "" }}
{{- if ne $class "auto" }}
  {{- $class }}
{{- else if lookup "node.k8s.io/v1" "RuntimeClass" "" "nvidia" }}
  {{- $haveGpus := list }}
  {{- range $node := (lookup "v1" "Node" "" "").items }}
    {{- $resources := dig "status" "capacity" dict $node }}
    {{- $takesAgent := true }}
    {{- range $label, $value := $agent.nodeSelector }}
      {{- $takesAgent = and $takesAgent (eq (dig "metadata" "labels" $label "" $node) $value) }}
    {{- end }}
    {{- range $resource, $_ := $agent.rdmaResources }}
      {{- $takesAgent = and $takesAgent (hasKey $resources $resource) }}
    {{- end }}
    {{- if $takesAgent }}
      {{- $haveGpus = append $haveGpus (hasKey $resources "nvidia.com/gpu") }}
    {{- end }}
  {{- end }}
  {{- if and $haveGpus (not (has false $haveGpus)) }}nvidia{{ end }}
{{- end }}
{{- end }}
