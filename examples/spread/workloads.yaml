apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
  namespace: search
spec:
  replicas: 10
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      containers:
        - name: search
          image: nginx:1.27-alpine
          resources:
            requests: {cpu: 100m}
