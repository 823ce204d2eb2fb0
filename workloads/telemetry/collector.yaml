apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: collector
  namespace: telemetry
spec:
  selector:
    matchLabels: {app: collector}
  template:
    metadata:
      labels: {app: collector}
    spec:
      containers:
        - name: collector
          image: nginx:1.27-alpine
          envFrom:
            - configMapRef: {name: collector}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: collector
  namespace: telemetry
  annotations:
    edge.kubestellar.io/expand-parameters: "true"
data:
  SITE: "%(site)"
