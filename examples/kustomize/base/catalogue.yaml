apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalogue
spec:
  replicas: 1
  selector:
    matchLabels: {app: catalogue}
  template:
    metadata:
      labels: {app: catalogue}
    spec:
      containers:
        - name: catalogue
          image: nginx:1.27-alpine
          resources:
            requests: {cpu: 100m}
