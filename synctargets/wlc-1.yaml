apiVersion: edge.kubestellar.io/v2alpha1
kind: SyncTarget
metadata:
  name: wlc-1
  labels:
    site: harbour
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "110"}
