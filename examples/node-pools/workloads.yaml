apiVersion: apps/v1
kind: Deployment
metadata:
  name: render
  namespace: render
  annotations:
    nova.elotl.co/cluster: wlc-1
spec:
  replicas: 5
  selector:
    matchLabels: {app: render}
  template:
    metadata:
      labels: {app: render}
    spec:
      containers:
        - name: render
          image: nginx:1.27-alpine
          resources:
            requests: {cpu: 100m}
