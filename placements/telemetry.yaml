apiVersion: edge.kubestellar.io/v2alpha1
kind: EdgePlacement
metadata:
  name: telemetry
spec:
  locationSelectors:
    - {} # every Location
  downsync:
    - namespaces: [telemetry]
