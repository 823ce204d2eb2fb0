---
apiVersion: policy.elotl.co/v1alpha1
kind: SchedulePolicy
metadata:
  name: models
spec:
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: compat-models
  resourceSelectors:
    labelSelectors:
    - {}
  groupBy:
    labelKey: color
---
apiVersion: policy.elotl.co/v1alpha1
kind: SchedulePolicy
metadata:
  name: spread
spec:
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: compat-spread
  resourceSelectors:
    labelSelectors:
    - {}
  spreadConstraints: {}
