# Each team's objects stay together, on the cluster that its Decision names.
apiVersion: policy.elotl.co/v1alpha1
kind: SchedulePolicy
metadata:
  name: teams
spec:
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: teams}
  resourceSelectors:
    labelSelectors: [{}]
  groupBy:
    labelKey: team
