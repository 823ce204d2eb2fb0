apiVersion: edge.kubestellar.io/v2alpha1
kind: SyncTarget
metadata:
  name: wlc-1
---
apiVersion: edge.kubestellar.io/v2alpha1
kind: SyncTarget
metadata:
  name: wlc-2
