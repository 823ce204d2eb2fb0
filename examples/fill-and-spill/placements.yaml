# Both workloads are pending until a brain decides. Only one fits on our own machines.
apiVersion: policy.elotl.co/v1alpha1
kind: SchedulePolicy
metadata:
  name: batch
spec:
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: batch}
  resourceSelectors:
    labelSelectors: [{}]
  orderedClusterSelector:
    matchExpressions:
      - {key: tier, operator: In, values: [owned, cloud]}
