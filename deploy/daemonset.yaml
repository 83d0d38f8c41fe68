# Everything that taintd needs. No image is published: build one from the
# Dockerfile, and name it under "image:" below. See docs/install.md.
#
# Generated from deploy/chart by `make docs`.
apiVersion: v1
kind: Namespace
metadata:
  name: "taintd"
  annotations:
    # It holds the budget's slots, which must last as long as the taints do.
    helm.sh/resource-policy: keep
  labels:
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: taintd
  namespace: "taintd"
---
# RBAC cannot say "its own Node". The admission policies do.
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: taintd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: taintd}
subjects:
  - kind: ServiceAccount
    name: taintd
    namespace: "taintd"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: taintd
  namespace: "taintd"
rules:
  # The budget's slots. A node that holds one watches for a claim on it.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
  # An agent under systemd renews its own token.
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [taintd]
    verbs: [create]
---
# Kubernetes keeps the Events of Nodes in the namespace default.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: taintd-events
  namespace: default
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: taintd
  namespace: "taintd"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: taintd}
subjects:
  - kind: ServiceAccount
    name: taintd
    namespace: "taintd"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: taintd-events
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: taintd-events}
subjects:
  - kind: ServiceAccount
    name: taintd
    namespace: "taintd"
---
# The agent may change only its own Node, and there only its own taints, annotations
# and conditions. Like the other policies, this one sees no other client's requests.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taintd-node
spec:
  failurePolicy: Fail
  matchConditions:
    - name: agent
      expression: request.userInfo.?username == optional.of('system:serviceaccount:taintd:taintd')
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes, nodes/status], operations: [UPDATE]}
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    # The configuration's taintPrefix must be one of these.
    - name: prefixes
      expression: '["taintd.io/","status-taint.cluster-autoscaler.kubernetes.io/taintd-"]'
    # Taints under these may be removed, and not added.
    - name: formerPrefixes
      expression: '[]'
    # These keys may be removed, and not added. Each startupTaint and formerStartupTaints must be here.
    - name: startupTaints
      expression: '["startup-taint.cluster-autoscaler.kubernetes.io/taintd"]'
    - name: taints
      expression: object.spec.?taints.orValue([])
    - name: oldTaints
      expression: oldObject.spec.?taints.orValue([])
    - name: conditions
      expression: >-
        [object, oldObject].map(n, n.status.?conditions.orValue([]).filter(c,
          !(c.type in ['DiskUnhealthy', 'MemoryUnhealthy', 'GPUUnhealthy'] || c.type.startsWith('taintd.io/'))))
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
  validations:
    - expression: variables.node != ''
      message: this token names no node; use that of the DaemonSet's pod, or one from `taintd credentials`
      reason: Forbidden
    - expression: object.metadata.name == variables.node
      messageExpression: "'this token is for the Node ' + variables.node + ', and may change no other'"
      reason: Forbidden
    - expression: >-
        variables.taints.all(t, t in variables.oldTaints ||
          (variables.prefixes.exists(p, t.key.startsWith(p)) && !(t.key in variables.startupTaints))) &&
        variables.oldTaints.all(t, t in variables.taints || t.key in variables.startupTaints ||
          variables.prefixes.exists(p, t.key.startsWith(p)) || variables.formerPrefixes.exists(p, t.key.startsWith(p)))
      message: >-
        taintd may change only its own taints; its taintPrefix, any earlier one, and its startupTaint must be in this policy
      reason: Forbidden
    - expression: variables.conditions[0] == variables.conditions[1]
      message: taintd may change only its own conditions
      reason: Forbidden
    - expression: >-
        variables.annotations.all(k, k in ['taintd.io/state', 'taintd.io/history'] ||
          (k in variables.oldAnnotations && variables.annotations[k] == variables.oldAnnotations[k])) &&
        variables.oldAnnotations.all(k, k in variables.annotations ||
          k in ['taintd.io/state', 'taintd.io/history', 'taintd.io/pause', 'taintd.io/clear', 'taintd.io/drill'])
      message: of the annotations, taintd may only write taintd.io/state and taintd.io/history, and remove taintd.io/pause, taintd.io/clear and taintd.io/drill
      reason: Forbidden
    # Every other field, also those that a later Kubernetes adds. The API server keeps generation and managedFields.
    - expression: >-
        [dyn(object.metadata), dyn(oldObject.metadata)].all(fields, fields.all(k,
          k in ['annotations', 'generation', 'managedFields'] || dyn(object.metadata)[?k] == dyn(oldObject.metadata)[?k]))
      message: taintd may change nothing else in the metadata of a Node
      reason: Forbidden
    - expression: >-
        [dyn(object.spec), dyn(oldObject.spec)].all(fields, fields.all(k,
          k in ['taints'] || dyn(object.spec)[?k] == dyn(oldObject.spec)[?k]))
      message: taintd may change nothing else in the spec of a Node
      reason: Forbidden
    - expression: >-
        [dyn(object.status), dyn(oldObject.status)].all(fields, fields.all(k,
          k in ['conditions'] || dyn(object.status)[?k] == dyn(oldObject.status)[?k]))
      message: taintd may change nothing else in the status of a Node
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taintd-node
spec:
  policyName: taintd-node
  validationActions: [Deny]
---
# The agent may take, renew and free its own node's slots, and free those with no owner.
# It may make a claim in its node's name, and delete any claim. It may touch no other
# Lease, such as the fleet's pause.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taintd-slots
spec:
  failurePolicy: Fail
  matchConditions:
    - name: agent
      expression: request.userInfo.?username == optional.of('system:serviceaccount:taintd:taintd')
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: "taintd"}
    resourceRules:
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [CREATE, UPDATE, DELETE]}
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: isClaim
      expression: >-
        (request.operation == 'DELETE' ? oldObject : object).metadata.name.startsWith('taintd-claim-')
    - name: nodeUID
      expression: >-
        variables.labels[?'taintd.io/node-uid'].orValue('').replace('claim-', '', variables.isClaim ? 1 : 0)
  validations:
    - expression: variables.node != ''
      message: this token names no node; use that of the DaemonSet's pod, or one from `taintd credentials`
      reason: Forbidden
    - expression: >-
        request.operation == 'CREATE' || (request.operation == 'DELETE' && variables.isClaim) ||
        (oldObject.metadata.?labels[?'taintd.io/effect'].hasValue() &&
          (oldObject.spec.?holderIdentity.orValue('') == variables.node ||
            (request.operation == 'DELETE' && !has(oldObject.metadata.ownerReferences))))
      messageExpression: "'this Lease is not a slot of the Node ' + variables.node"
      reason: Forbidden
    - expression: >-
        request.operation == 'DELETE' || (object.spec.?holderIdentity.orValue('') == variables.node &&
          dyn(object.metadata.?ownerReferences.orValue([])) == [{'apiVersion': 'v1', 'kind': 'Node',
            'name': string(variables.node), 'uid': string(variables.nodeUID)}])
      messageExpression: "'the holder and the only owner of the slot must be the Node ' + variables.node"
      reason: Forbidden
    - expression: >-
        request.operation == 'DELETE' || (
          object.metadata.name.matches('^taintd-[a-z]+-[0-9a-f]{12}-(0|[1-9][0-9]{0,18})$') &&
          dyn(object.spec).all(k, k in ['holderIdentity', 'acquireTime', 'renewTime']) &&
          object.metadata.?finalizers.orValue([]) == (request.operation == 'CREATE' ? [] : oldObject.metadata.?finalizers.orValue([])))
      message: this Lease does not have the form of a slot
      reason: Forbidden
    - expression: >-
        request.operation == 'DELETE' || variables.isClaim || (
          variables.labels[?'taintd.io/effect'].orValue('') in ['NoSchedule', 'NoExecute', 'Repair'] &&
          !('taintd.io/claim' in variables.labels) && !variables.nodeUID.startsWith('claim-') &&
          object.metadata.name.split('-')[1] == variables.labels['taintd.io/effect'].lowerAscii() &&
          object.metadata.name.split('-')[2] == variables.labels[?'taintd.io/pool'].orValue(''))
      message: this Lease does not have the form of a slot
      reason: Forbidden
    - expression: >-
        request.operation == 'DELETE' || !variables.isClaim || (
          !('taintd.io/effect' in variables.labels) && 'taintd.io/rank' in variables.labels &&
          variables.labels[?'taintd.io/claim'].orValue('') == object.metadata.name.replace('-claim-', '-noschedule-') &&
          variables.labels[?'taintd.io/pool'].orValue('') == 'claim-' + object.metadata.name.split('-')[2] &&
          variables.labels[?'taintd.io/node-uid'].orValue('').startsWith('claim-'))
      message: this Lease does not have the form of a claim
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taintd-slots
spec:
  policyName: taintd-slots
  validationActions: [Deny]
---
# The agent may record Events only about its own Node, and under its own name.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taintd-events
spec:
  failurePolicy: Fail
  matchConditions:
    - name: agent
      expression: request.userInfo.?username == optional.of('system:serviceaccount:taintd:taintd')
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [events], operations: [CREATE]}
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    # Untyped, or the type checker warns that events.k8s.io names its fields otherwise.
    - name: event
      expression: dyn(object)
  validations:
    - expression: variables.node != ''
      message: this token names no node; use that of the DaemonSet's pod, or one from `taintd credentials`
      reason: Forbidden
    - expression: >-
        variables.event.involvedObject.?apiVersion.orValue('') == 'v1' &&
        variables.event.involvedObject.?kind.orValue('') == 'Node' &&
        variables.event.involvedObject.?name.orValue('') == variables.node && !has(object.related)
      messageExpression: "'this token may record Events only about the Node ' + variables.node"
      reason: Forbidden
    - expression: >-
        object.metadata.name.startsWith('taintd.') && !has(object.metadata.finalizers) && !has(object.metadata.ownerReferences) &&
        variables.event.source.?component.orValue('') == 'taintd' && variables.event.source.?host.orValue('') == variables.node &&
        variables.event.reportingComponent == 'taintd.io/agent' && variables.node.startsWith(object.reportingInstance)
      message: this Event does not have the form of taintd's
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taintd-events
spec:
  policyName: taintd-events
  validationActions: [Deny]
---
# A token that is bound to a Node may get another like it. A pod's may get none,
# so that it ends with the pod.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taintd-token
spec:
  failurePolicy: Fail
  matchConditions:
    - name: agent
      expression: request.userInfo.?username == optional.of('system:serviceaccount:taintd:taintd')
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts/token], operations: [CREATE]}
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
  validations:
    - expression: variables.node != ''
      message: this token names no node; use that of the DaemonSet's pod, or one from `taintd credentials`
      reason: Forbidden
    - expression: "!request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].hasValue()"
      message: a pod's token is renewed by its kubelet, and may request no other
      reason: Forbidden
    - expression: >-
        object.spec.?boundObjectRef.?kind.orValue('') == 'Node' && object.spec.boundObjectRef.?name.orValue('') == variables.node
      messageExpression: "'the new token must be bound to the Node ' + variables.node"
      reason: Forbidden
    - expression: object.spec.expirationSeconds <= 30 * 24 * 3600
      message: the new token may last 30 days at most
      reason: Forbidden
    # The API server has filled in its own audiences by now, and they differ between
    # clusters. Only its record of who set which field shows that none was asked for.
    - expression: >-
        has(object.metadata.managedFields) &&
        object.metadata.managedFields.all(m, dyn(m).fieldsV1['f:spec'][?'f:audiences'].hasValue() == false)
      message: the new token must be for the API server alone, so name no audiences
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taintd-token
spec:
  policyName: taintd-token
  validationActions: [Deny]
---
# GKE refuses a pod of this priority class unless its namespace has a quota for the class.
# This one sets no limit, so it fits a fleet of any size, and no pod waits for its status.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: taintd-node-critical
  namespace: "taintd"
spec:
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical]}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: taintd
  namespace: "taintd"
data:
  # `taintd config default` prints every key. Edits apply without a restart.
  config.yaml: |
    apiVersion: taintd.io/v1
    mode: enforce
    taintPrefix: taintd.io/
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: taintd
  namespace: "taintd"
  labels:
    app.kubernetes.io/name: taintd
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: taintd
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # Each dead node counts against this, so less than 100% lets dead nodes stall an
      # update. Taints stay in place while an agent is replaced.
      maxUnavailable: 100%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: taintd
    spec:
      serviceAccountName: taintd
      priorityClassName: system-node-critical
      # The agent must work before the CNI and the cluster's DNS do.
      hostNetwork: true
      dnsPolicy: Default
      # A PID namespace cannot end while a process in it is stuck on a disk. With
      # one of its own the pod could not be replaced until the hang was over.
      hostPID: true
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        - {key: node.kubernetes.io/not-ready, operator: Exists}
        - {key: node.kubernetes.io/unreachable, operator: Exists}
        # And every other taint: those of GPU pools, and the agent's own under any
        # prefix. An agent that is evicted could never remove its taint.
        - operator: Exists
      containers:
        - name: taintd
          image: taintd:dev
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --config=/etc/taintd/config.yaml
            - --host-root=/host
            - --namespace=taintd
            - --listen=[$(NODE_IP)]:20258
            - --log-format=json
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: NODE_IP
              valueFrom:
                fieldRef: {fieldPath: status.hostIP}
            # `taintd status` finds the pod by this label, and so can tell when it has gone.
            - name: POD_APP_NAME
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/name']"}
            # Where the kubernetes Service does not work on a new node, add
            # KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT with the API server's own address.
          ports:
            - name: metrics
              containerPort: 20258
          # Neither probe fails because the node is sick.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics, scheme: HTTP}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics, scheme: HTTP}
            timeoutSeconds: 5
          # A CPU limit would delay taints. The memory limit covers NVML and plugins too.
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 10m
              memory: 64Mi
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
