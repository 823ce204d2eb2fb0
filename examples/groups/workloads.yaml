apiVersion: apps/v1
kind: Deployment
metadata:
  name: ledger
  namespace: teams
  labels: {team: billing}
spec:
  replicas: 1
  selector:
    matchLabels: {app: ledger}
  template:
    metadata:
      labels: {app: ledger}
    spec:
      containers:
        - name: ledger
          image: nginx:1.27-alpine
          resources:
            requests: {cpu: 100m}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: invoices
  namespace: teams
  labels: {team: billing}
spec:
  replicas: 1
  selector:
    matchLabels: {app: invoices}
  template:
    metadata:
      labels: {app: invoices}
    spec:
      containers:
        - name: invoices
          image: nginx:1.27-alpine
          resources:
            requests: {cpu: 100m}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tickets
  namespace: teams
  labels: {team: support}
spec:
  replicas: 1
  selector:
    matchLabels: {app: tickets}
  template:
    metadata:
      labels: {app: tickets}
    spec:
      containers:
        - name: tickets
          image: nginx:1.27-alpine
          resources:
            requests: {cpu: 100m}
