---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: blue
  namespace: compat-models
  labels:
    color: blue
spec:
  replicas: 1
  selector:
    matchLabels:
      app: blue
  template:
    metadata:
      labels:
        app: blue
    spec:
      containers:
      - name: main
        image: nginx:1.27-alpine
        resources:
          requests:
            cpu: "2"
      terminationGracePeriodSeconds: 1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: green
  namespace: compat-models
  labels:
    color: green
spec:
  replicas: 1
  selector:
    matchLabels:
      app: green
  template:
    metadata:
      labels:
        app: green
    spec:
      containers:
      - name: main
        image: nginx:1.27-alpine
        resources:
          requests:
            cpu: "2"
      terminationGracePeriodSeconds: 1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: compat-spread
spec:
  replicas: 4
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
      - name: main
        image: nginx:1.27-alpine
      terminationGracePeriodSeconds: 1
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: compat-spread
  annotations:
    actuator.dev/prune: "false"
data:
  key: value
