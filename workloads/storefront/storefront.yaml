apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
  namespace: storefront
spec:
  replicas: 5
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      containers:
        - name: storefront
          image: nginx:1.27-alpine
          envFrom:
            - configMapRef: {name: storefront}
          resources:
            requests: {cpu: 200m, memory: 128Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: storefront
  namespace: storefront
spec:
  selector: {app: storefront}
  ports:
    - port: 80
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: storefront
  namespace: storefront
data:
  CACHE_SECONDS: "30"
