apiVersion: taintd.io/v1
budget: {noSchedule: 33%, noExecute: 2, poolLabel: topology.kubernetes.io/zone}
checks:
  maintenance: {clearAfter: 0s}
custom:
  - {name: ntp, exec: [/usr/local/bin/check-ntp], status: critical}
  - {name: maintenance, file: /etc/taintd/maintenance, status: critical}
  - {name: nic, kernelLog: 'NETDEV WATCHDOG: .* timed out', count: 3, window: 10m}
  - {name: deadlock, nodeCondition: KernelDeadlock, status: fatal}
  - name: load
    exec: [check_load, -w, 010, "", null, " a \"b\"\e"]
    exitCodes: nagios
    interval: 1m
    timeout: 45s
    reason: HighLoad
    mode: observe
    for: 5m
    clearAfter: 2m
    maxStatus: critical
    evict: true
  - {name: storage, nodeCondition: StorageReady=false, status: warning, enabled: false}
