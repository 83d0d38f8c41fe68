apiVersion: taintd.io/v1
mode: observe
taintPrefix: status-taint.cluster-autoscaler.kubernetes.io/taintd-
policy:
  clearAfter: 90s
  evictAfter: never
  evictControlPlane: true
  taintOnWarning: false
disk:
  discover: false
  paths:
    - /data
    - path: /scratch
      space: {warning: 1Ti, critical: 200GB}
      inodes: {critical: 1%}
      maxStatus: warning
    - {path: /models, readOnly: true}
gpu:
  library: /opt/nvidia/libnvidia-ml.so.1
  expected: 8
checks:
  disk.space:
    mode: enforce
    for: 30s
    clearAfter: 2m
    maxStatus: critical
    evict: true
    warning: 15.5%
    critical: 20Gi
  disk.errors: {critical: 8, window: 1h}
  disk.smart: {enabled: false}
  memory.available: {warning: 8% and 16Gi}
