---
apiVersion: actuator.dev/v1alpha1
kind: Approval
metadata:
  name: approval
spec:
  deletions:
  - target: wlc-1
    uid: 3c5f0c1e-7d0a-4a0c-9d56-0d1c5a1e2f10
    heldSince: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    object: ConfigMap a/b
  reason: retired
