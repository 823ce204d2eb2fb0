# A pull agent, inside a cluster that cannot be reached from outside.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: actuator-system
resources:
  - ../workload-cluster
  - agent.yaml
