# Up to 40% of the pods go to spot nodes, where the cluster has any.
apiVersion: placement-policy.scheduling.x-k8s.io/v1alpha1
kind: PlacementPolicy
metadata:
  name: spot
  namespace: render
spec:
  enforcementMode: BestEffort
  podSelector:
    matchLabels: {app: render}
  nodeSelector:
    matchLabels: {pool: spot}
  policy:
    action: Must
    targetSize: 40%
