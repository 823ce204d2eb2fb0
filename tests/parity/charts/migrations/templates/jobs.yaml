{{- $hook := "helm.sh/hook" }}
{{- $weight := "helm.sh/hook-weight" }}
{{- $policy := "helm.sh/hook-delete-policy" }}

{{- if .Release.IsUpgrade }}
{{ include "job" (list . "migrate" (dict $hook "pre-upgrade" $weight "1")) }}
{{- end }}

{{- /* The database is there only after an install, and already before an upgrade. */}}
{{ include "job" (list . "schema" (dict $hook (ternary "post-install" "pre-upgrade" .Release.IsInstall))) }}

{{- $name := printf "notify-%s" (randAlpha 6 | lower) }}
{{ include "job" (list . $name (dict $hook "post-install,post-upgrade" $weight "5" $policy "hook-succeeded")) }}

{{ include "job" (list . "backup" (dict $hook "pre-delete" $policy "hook-succeeded")) }}
{{ include "job" (list . "smoke" (dict $hook "test")) }}

{{ include "job" (list . (printf "index-%d" .Release.Revision) dict) }}
