apiVersion: apps/v1
kind: Deployment
metadata:
  name: encode
  namespace: batch
spec:
  replicas: 3
  selector:
    matchLabels: {app: encode}
  template:
    metadata:
      labels: {app: encode}
    spec:
      containers:
        - name: encode
          image: nginx:1.27-alpine
          resources:
            requests: {cpu: "1"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: index
  namespace: batch
spec:
  replicas: 2
  selector:
    matchLabels: {app: index}
  template:
    metadata:
      labels: {app: index}
    spec:
      containers:
        - name: index
          image: nginx:1.27-alpine
          resources:
            requests: {cpu: "1"}
