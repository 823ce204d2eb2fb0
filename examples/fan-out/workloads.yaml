apiVersion: apps/v1
kind: Deployment
metadata:
  name: prices
  namespace: prices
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
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: consent
  namespace: consent
spec:
  replicas: 1
  selector:
    matchLabels: {app: consent}
  template:
    metadata:
      labels: {app: consent}
    spec:
      containers:
        - name: consent
          image: nginx:1.27-alpine
          resources:
            requests: {cpu: 100m}
