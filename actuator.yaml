# This checkout is a working decisions repo: a grocer with two stores and a data centre.
apiVersion: actuator.dev/v1alpha1
name: grocer
sources:
  - locations
  - synctargets
  - placements
  - workloads
