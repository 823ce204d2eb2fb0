# The web shop runs mostly in the data centre, with a share in the stores.
apiVersion: policy.elotl.co/v1alpha1
kind: SchedulePolicy
metadata:
  name: storefront
spec:
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: storefront
  resourceSelectors:
    labelSelectors: [{}]
  spreadConstraints:
    spreadMode: Divide
    topologyKey: tier
    percentageSplit: {cloud: 60, store: 40}
    overrides:
      - topologyValue: store
        resources:
          - apiVersion: v1
            kind: ConfigMap
            name: storefront
            override:
              - fieldPath: data.CACHE_SECONDS
                value: {staticValue: "600"}
