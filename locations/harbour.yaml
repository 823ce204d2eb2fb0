apiVersion: edge.kubestellar.io/v2alpha1
kind: Location
metadata:
  name: harbour
  labels:
    tier: store
    site: harbour
spec:
  instanceSelector:
    matchLabels:
      site: harbour
