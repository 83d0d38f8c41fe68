{{- if .Values.namespace.create }}
{{- if has .Values.namespace.name (list "default" "kube-system" "kube-public" "kube-node-lease") }}
{{- fail (printf "the namespace %s is Kubernetes' own; set namespace.create to false" .Values.namespace.name) }}
{{- end }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Values.namespace.name | quote }}
  annotations:
    # It holds the budget's slots, which must last as long as the taints do.
    helm.sh/resource-policy: keep
  labels:
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
{{- end }}
