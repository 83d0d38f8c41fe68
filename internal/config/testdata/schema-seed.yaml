# The schema's property test changes each value of this file in turn. It has what the
# printed form of a file leaves out, and profiles that lean on the keys above them.
formerStartupTaints: [a.invalid/starting]
budget: {poolLabel: pool}
disk: {paths: [/data]}
gpu: {xids: {94: reset}}
custom:
  - {name: ntp, exec: check-ntp}
  - {name: dcgm, group: gpu, exec: [dcgmi, health]}
  - {name: link, group: fabric, file: /run/link-down}
checks:
  gpu.dcgm: {for: 1m}
  fabric.link: {for: 1m}
  fabric: {evict: true}
  disk: {mode: observe}
profiles:
  - name: h100
    selector: pool=h100
    mode: observe
    policy: {evictAfter: never}
    budget: {noExecute: 1}
    disk: {paths: [{path: /data, maxStatus: warning}, /scratch]}
    gpu: {expected: 8, xids: {94: {count: 3}}}
    custom:
      - {name: ntp, interval: 1m}
      - {name: ib, group: memory, file: /run/ib-down}
    checks: {memory.ib: {for: 0s}, ntp: {mode: enforce}, gpu.xid: {evict: true}}
    repair: {drain: {enabled: true}, verify: [{name: burn, exec: burn}]}
