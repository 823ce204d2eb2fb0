apiVersion: apps/v1
kind: Deployment
metadata:
  name: prices
  namespace: prices
  annotations:
    edge.kubestellar.io/customizer: currency
spec:
  replicas: 1
  selector:
    matchLabels: {app: prices}
  template:
    metadata:
      labels: {app: prices}
    spec:
      containers:
        - name: prices
          image: nginx:1.27-alpine
          resources:
            requests: {cpu: 100m}
