apiVersion: edge.kubestellar.io/v2alpha1
kind: EdgePlacement
metadata:
  name: eu
spec:
  locationSelectors:
    - matchLabels: {region: eu}
  downsync:
    - labelSelectors:
        - matchLabels: {region: eu}
---
apiVersion: edge.kubestellar.io/v2alpha1
kind: EdgePlacement
metadata:
  name: us
spec:
  locationSelectors:
    - matchLabels: {region: us}
  downsync:
    - labelSelectors:
        - matchLabels: {region: us}
