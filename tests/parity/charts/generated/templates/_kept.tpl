{{/* Takes the chart's context, a Secret's name, a key and a fallback. Gives the live value or the fallback, in base64. */}}
{{- define "kept" }}
{{- $live := lookup "v1" "Secret" (first .).Release.Namespace (index . 1) }}
{{- dig "data" (index . 2) (index . 3 | b64enc) $live }}
{{- end }}
