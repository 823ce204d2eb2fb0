apiVersion: apps/v1
kind: Deployment
metadata:
  name: bakery
  namespace: forecast
  labels: {model: bakery}
spec:
  replicas: 1
  selector:
    matchLabels: {app: bakery}
  template:
    metadata:
      labels: {app: bakery}
    spec:
      containers:
        - name: bakery
          image: nginx:1.27-alpine
          resources:
            requests: {cpu: 500m, memory: 512Mi}
