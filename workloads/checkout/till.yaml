apiVersion: apps/v1
kind: Deployment
metadata:
  name: till
  namespace: checkout
spec:
  replicas: 2
  selector:
    matchLabels: {app: till}
  template:
    metadata:
      labels: {app: till}
    spec:
      containers:
        - name: till
          image: nginx:1.27-alpine
          envFrom:
            - configMapRef: {name: till}
          resources:
            requests: {cpu: 250m, memory: 128Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: till
  namespace: checkout
spec:
  selector: {app: till}
  ports:
    - port: 80
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: till
  namespace: checkout
data:
  GREETING: "Thank you 🛒"
