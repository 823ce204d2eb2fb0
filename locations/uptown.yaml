apiVersion: edge.kubestellar.io/v2alpha1
kind: Location
metadata:
  name: uptown
  labels:
    tier: store
    site: uptown
spec:
  instanceSelector:
    matchLabels:
      site: uptown
