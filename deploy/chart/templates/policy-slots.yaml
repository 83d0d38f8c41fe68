{{- if .Values.admissionPolicy.enabled }}
# The agent may take, renew and free its own node's slots, and free those with no owner.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taintd-slots
spec:
  {{- include "taintd.agentOnly" . | nindent 2 }}
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Values.namespace.name | quote }}}
    resourceRules:
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [CREATE, UPDATE, DELETE]}
  variables:
    {{- include "taintd.nodeVariable" . | nindent 4 }}
    - name: labels
      expression: object.metadata.?labels.orValue({})
  validations:
    {{- include "taintd.nodeValidation" . | nindent 4 }}
    - expression: >-
        request.operation == 'CREATE' || (oldObject.metadata.?labels[?'taintd.io/effect'].hasValue() &&
          (oldObject.spec.?holderIdentity.orValue('') == variables.node ||
            (request.operation == 'DELETE' && !has(oldObject.metadata.ownerReferences))))
      messageExpression: "'this Lease is not a slot of the Node ' + variables.node"
      reason: Forbidden
    - expression: >-
        request.operation == 'DELETE' || (object.spec.?holderIdentity.orValue('') == variables.node &&
          dyn(object.metadata.?ownerReferences.orValue([])) == [{'apiVersion': 'v1', 'kind': 'Node',
            'name': string(variables.node), 'uid': string(variables.labels[?'taintd.io/node-uid'].orValue(''))}])
      messageExpression: "'the holder and the only owner of the slot must be the Node ' + variables.node"
      reason: Forbidden
    - expression: >-
        request.operation == 'DELETE' || (
          object.metadata.name.matches('^taintd-[a-z]+-[0-9a-f]{12}-(0|[1-9][0-9]{0,18})$') &&
          variables.labels[?'taintd.io/effect'].orValue('') in ['NoSchedule', 'NoExecute'] &&
          object.metadata.name.split('-')[1] == variables.labels['taintd.io/effect'].lowerAscii() &&
          object.metadata.name.split('-')[2] == variables.labels[?'taintd.io/pool'].orValue('') &&
          dyn(object.spec).all(k, k in ['holderIdentity', 'acquireTime', 'renewTime']) &&
          object.metadata.?finalizers.orValue([]) == (request.operation == 'CREATE' ? [] : oldObject.metadata.?finalizers.orValue([])))
      message: this Lease does not have the form of a slot
      reason: Forbidden
---
{{ include "taintd.binding" "taintd-slots" }}
{{- end }}
