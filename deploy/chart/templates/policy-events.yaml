{{- if .Values.admissionPolicy.enabled }}
# The agent may record Events only about its own Node, and under its own name.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taintd-events
spec:
  {{- include "taintd.agentOnly" . | nindent 2 }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [events], operations: [CREATE]}
  variables:
    {{- include "taintd.nodeVariable" . | nindent 4 }}
    # Untyped, or the type checker warns that events.k8s.io names its fields otherwise.
    - name: event
      expression: dyn(object)
  validations:
    {{- include "taintd.nodeValidation" . | nindent 4 }}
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
{{ include "taintd.binding" "taintd-events" }}
{{- end }}
