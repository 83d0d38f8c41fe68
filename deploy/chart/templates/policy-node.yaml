{{- if .Values.admissionPolicy.enabled }}
{{- $own := list "taintd.io/" "status-taint.cluster-autoscaler.kubernetes.io/taintd-" .Values.taintPrefix | uniq }}
{{- $installed := lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" "taintd-node" }}
{{- $former := default list .Values.admissionPolicy.formerTaintPrefixes }}
{{- range dig "spec" "variables" list $installed }}
{{- if has .name (list "prefixes" "formerPrefixes") }}
{{- $former = concat $former (fromYamlArray .expression) }}
{{- end }}
{{- end }}
{{- range $own }}{{ $former = without $former . }}{{ end }}
{{- range $former }}{{ include "taintd.checkPrefix" . }}{{ end }}
# The agent may change only its own Node, and there only its own taints, annotations
# and conditions. Like the other policies, this one sees no other client's requests.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taintd-node
spec:
  {{- include "taintd.agentOnly" . | nindent 2 }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes, nodes/status], operations: [UPDATE]}
  variables:
    {{- include "taintd.nodeVariable" . | nindent 4 }}
    # The configuration's taintPrefix must be one of these.
    - name: prefixes
      expression: '{{ toJson $own }}'
    # Taints under these may be removed, and not added.
    - name: formerPrefixes
      expression: '{{ $former | uniq | sortAlpha | toJson }}'
    # These keys may be removed, and not added. Each startupTaint and formerStartupTaints must be here.
    - name: startupTaints
      expression: '{{ include "taintd.gates" . }}'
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
    {{- include "taintd.nodeValidation" . | nindent 4 }}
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
    {{- range list (list "metadata" "'annotations', 'generation', 'managedFields'") (list "spec" "'taints'") (list "status" "'conditions'") }}
    {{- $part := first . }}
    - expression: >-
        [dyn(object.{{ $part }}), dyn(oldObject.{{ $part }})].all(fields, fields.all(k,
          k in [{{ last . }}] || dyn(object.{{ $part }})[?k] == dyn(oldObject.{{ $part }})[?k]))
      message: taintd may change nothing else in the {{ $part }} of a Node
      reason: Forbidden
    {{- end }}
---
{{ include "taintd.binding" "taintd-node" }}
{{- end }}
