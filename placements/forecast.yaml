# Each forecasting model runs whole on one cluster: in a store if there is room, else in the data centre.
apiVersion: policy.elotl.co/v1alpha1
kind: SchedulePolicy
metadata:
  name: forecast
spec:
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: forecast
  resourceSelectors:
    labelSelectors: [{}]
  groupBy:
    labelKey: model
  orderedClusterSelector:
    matchExpressions:
      - {key: tier, operator: In, values: [store, cloud]}
