{{- if .Values.namespace.create }}
{{- if has .Values.namespace.name (list "default" "kube-system" "kube-public" "kube-node-lease") }}
{{- fail (printf "the namespace %s is Kubernetes' own; set namespace.create to false" .Values.namespace.name) }}
{{- end }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Values.namespace.name | quote }}
  labels:
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
{{- end }}
