---
apiVersion: actuator.dev/v1alpha1
name: compatibility
deletionBudget:
  objects: 10
  percent: 50
