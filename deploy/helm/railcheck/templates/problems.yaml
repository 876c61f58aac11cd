{{- with include "railcheck.problems" . }}
{{- fail (print "the values are incomplete or wrong:" .) }}
{{- end }}
