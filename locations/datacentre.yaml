apiVersion: edge.kubestellar.io/v2alpha1
kind: Location
metadata:
  name: datacentre
  labels:
    tier: cloud
    site: datacentre
spec:
  instanceSelector:
    matchLabels:
      site: datacentre
