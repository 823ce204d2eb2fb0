apiVersion: edge.kubestellar.io/v2alpha1
kind: SyncTarget
metadata:
  name: wlc-3
  labels:
    site: datacentre
status:
  allocatable: {cpu: "16", memory: 32Gi, pods: "110"}
