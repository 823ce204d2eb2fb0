# Prices go everywhere, and the consent service to Europe only.
apiVersion: edge.kubestellar.io/v2alpha1
kind: EdgePlacement
metadata:
  name: prices
spec:
  locationSelectors:
    - {}
  downsync:
    - namespaces: [prices]
---
apiVersion: edge.kubestellar.io/v2alpha1
kind: EdgePlacement
metadata:
  name: consent
spec:
  locationSelectors:
    - matchLabels: {region: eu}
  downsync:
    - namespaces: [consent]
