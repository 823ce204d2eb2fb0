# One reconciler for the whole fleet. A second replica is safe, and takes over at once.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: actuator
resources:
  - reconciler.yaml
