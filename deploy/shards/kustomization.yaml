# Instead of the reconciler, for a fleet that one process cannot serve.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: actuator
resources:
  - shards.yaml
