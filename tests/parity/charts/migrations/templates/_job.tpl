{{/* Takes the chart's context, a name, and annotations. */}}
{{- define "job" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ index . 1 }}
  annotations: {{ index . 2 | toJson }}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "busybox:{{ (first .).Values.global.tag }}"}]
{{- end }}
