# Everything that taintd needs. No image is published: build one from the
# Dockerfile, and name it under "image:" below. See docs/install.md.
apiVersion: v1
kind: Namespace
metadata:
  name: taintd
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: taintd
  namespace: taintd
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: taintd
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: taintd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: taintd
subjects:
  - kind: ServiceAccount
    name: taintd
    namespace: taintd
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: taintd
  namespace: taintd
data:
  # `taintd config default` prints every key. Edits apply without a restart.
  config.yaml: |
    apiVersion: taintd.io/v1
    mode: enforce
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: taintd
  namespace: taintd
  labels:
    app.kubernetes.io/name: taintd
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: taintd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: taintd
    spec:
      serviceAccountName: taintd
      priorityClassName: system-node-critical
      # A PID namespace cannot end while a process in it is stuck on a disk. With
      # one of its own the pod could not be replaced until the hang was over.
      hostPID: true
      nodeSelector:
        kubernetes.io/os: linux
      # Every taint: the control plane's, not-ready, unreachable, those of GPU
      # pools, and the agent's own under any prefix. An agent that is evicted
      # could never remove its taint.
      tolerations:
        - operator: Exists
      containers:
        - name: taintd
          image: taintd:dev
          imagePullPolicy: IfNotPresent
          args: [run, --config=/etc/taintd/config.yaml, --host-root=/host, --log-format=json]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 20258
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          # No memory limit: NVML's needs grow with the number of GPUs.
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          securityContext:
            # /dev/kmsg, disks and GPUs cannot be opened with less.
            privileged: true
            readOnlyRootFilesystem: true
          terminationMessagePath: /termination-log
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: config
              mountPath: /etc/taintd
              readOnly: true
            # Read-write, for the test write of disk.writable.
            - name: host
              mountPath: /host
              mountPropagation: HostToContainer
            # A container's own /dev lacks the GPUs of a driver that loads later.
            - name: dev
              mountPath: /dev
      volumes:
        - name: config
          configMap: {name: taintd}
        - name: host
          hostPath: {path: /, type: Directory}
        - name: dev
          hostPath: {path: /dev, type: Directory}
