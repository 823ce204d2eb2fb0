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
# Each cluster gets the currency of its Location.
apiVersion: edge.kubestellar.io/v2alpha1
kind: Customizer
metadata:
  name: currency
  namespace: prices
  annotations:
    edge.kubestellar.io/expand-parameters: "true"
replacements:
  - path: $.spec.template.spec.containers[0].env
    value: '[{"name": "CURRENCY", "value": "%(currency)"}]'
