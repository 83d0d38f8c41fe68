{{- if .Values.admissionPolicy.enabled }}
# A token that is bound to a Node may get another like it. A pod's may get none,
# so that it ends with the pod.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taintd-token
spec:
  {{- include "taintd.agentOnly" . | nindent 2 }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts/token], operations: [CREATE]}
  variables:
    {{- include "taintd.nodeVariable" . | nindent 4 }}
  validations:
    {{- include "taintd.nodeValidation" . | nindent 4 }}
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
{{ include "taintd.binding" "taintd-token" }}
{{- end }}
