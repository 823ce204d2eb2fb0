{{- $data := dict "admin" (include "kept" (list . "credentials" "admin" "changeme")) }}
{{- range .Values.keys }}
{{- $_ := set $data . (include "kept" (list $ "credentials" . (randAlphaNum 16))) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata: {name: credentials}
data: {{ toJson $data }}
---
apiVersion: v1
kind: Secret
metadata: {name: connection}
stringData:
  url: postgres://shop:{{ b64dec $data.password }}@db/shop
  session: {{ randAlphaNum 24 | quote }}  # no lookup keeps this one
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {checksum: {{ toJson $data | sha256sum | quote }}}
    spec:
      containers: [{name: main, image: nginx, envFrom: [{secretRef: {name: credentials}}]}]
