# The self-checkout pilot runs in one store at a time.
apiVersion: edge.kubestellar.io/v2alpha1
kind: EdgePlacement
metadata:
  name: checkout
spec:
  locationSelectors:
    - matchLabels:
        site: harbour
  downsync:
    - namespaces: [checkout]
