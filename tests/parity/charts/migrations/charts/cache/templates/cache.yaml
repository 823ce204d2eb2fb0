apiVersion: v1
kind: Service
metadata:
  name: cache
  labels: {installing: {{ .Release.IsInstall | quote }}, tag: {{ .Values.global.tag }}}
spec:
  selector: {app: cache}
  ports: [{port: {{ .Values.port }}}]
