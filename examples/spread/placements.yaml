# Three in ten replicas run in Europe, with a newer image.
apiVersion: policy.elotl.co/v1alpha1
kind: SchedulePolicy
metadata:
  name: search
spec:
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: search}
  resourceSelectors:
    labelSelectors: [{}]
  spreadConstraints:
    topologyKey: region
    percentageSplit: {eu: 30, us: 70}
    overrides:
      - topologyValue: eu
        resources:
          - apiVersion: apps/v1
            kind: Deployment
            name: search
            override:
              - fieldPath: spec.template.spec.containers[0].image
                value: {staticValue: "nginx:1.28-alpine"}
