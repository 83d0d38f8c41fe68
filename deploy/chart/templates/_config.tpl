{{/*
These read the value config as the agent would. Any key there may be null, a single item
stands for a list of one, and a word may be in upper or lower case.
*/}}

{{/* Takes a list, a single item or nothing, and gives the items as a JSON list. */}}
{{- define "taintd.items" -}}
{{ kindIs "slice" . | ternary . (list .) | compact | toJson }}
{{- end }}

{{/* Takes a single value, and gives it as a word in lower case. */}}
{{- define "taintd.word" -}}
{{ toString . | trim | lower }}
{{- end }}

{{/* The configuration and then each of its profiles, as a JSON list. */}}
{{- define "taintd.layers" -}}
{{- $config := default dict .Values.config }}
{{- prepend (include "taintd.items" $config.profiles | fromJsonArray) $config | toJson }}
{{- end }}

{{/* Gives "true" if the configuration or any profile turns the drain on. */}}
{{- define "taintd.drains" -}}
{{- $drains := "" }}
{{- range include "taintd.layers" . | fromJsonArray }}
{{- $drain := default dict (default dict .repair).drain }}
{{- if has (include "taintd.word" $drain.enabled) (list "true" "yes" "on") }}
{{- $drains = "true" }}
{{- end }}
{{- end }}
{{- $drains }}
{{- end }}

{{/* Names the profiles and checks whose own mode is enforce, as a JSON list. */}}
{{- define "taintd.enforcing" -}}
{{- $found := list }}
{{- range $index, $layer := include "taintd.layers" . | fromJsonArray }}
{{- $where := "" }}
{{- if $index }}
{{- $where = printf ", in the profile %v" $layer.name }}
{{- if eq (include "taintd.word" $layer.mode) "enforce" }}
{{- $found = append $found (printf "the profile %v" $layer.name) }}
{{- end }}
{{- end }}
{{- range $name, $check := default dict $layer.checks }}
{{- if eq (include "taintd.word" (default dict $check).mode) "enforce" }}
{{- $found = append $found (print $name $where) }}
{{- end }}
{{- end }}
{{- range include "taintd.items" $layer.custom | fromJsonArray }}
{{- if eq (include "taintd.word" .mode) "enforce" }}
{{- $found = append $found (printf "%v%s" .name $where) }}
{{- end }}
{{- end }}
{{- end }}
{{- uniq $found | toJson }}
{{- end }}

{{/* The keys of the startup gate that the admission policy must name, as a JSON list. */}}
{{- define "taintd.gates" -}}
{{- $keys := list "startup-taint.cluster-autoscaler.kubernetes.io/taintd" .Values.startupTaint }}
{{- range include "taintd.layers" . | fromJsonArray }}
{{- $keys = concat $keys (list .startupTaint) (include "taintd.items" .formerStartupTaints | fromJsonArray) }}
{{- end }}
{{- $trimmed := list }}
{{- range compact $keys }}
{{- $trimmed = append $trimmed (toString . | trim) }}
{{- end }}
{{- $trimmed | compact | uniq | toJson }}
{{- end }}

{{/* The keys that the installed policy names as gates, and that this release does not, as a JSON list. */}}
{{- define "taintd.droppedGates" -}}
{{- $dropped := list }}
{{- if .Values.admissionPolicy.enabled }}
{{- $installed := lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" "taintd-node" }}
{{- range dig "spec" "variables" list $installed }}
{{- if eq .name "startupTaints" }}
{{- $dropped = fromYamlArray .expression }}
{{- end }}
{{- end }}
{{- end }}
{{- range include "taintd.gates" . | fromJsonArray }}
{{- $dropped = without $dropped . }}
{{- end }}
{{- toJson $dropped }}
{{- end }}

{{/* Fails for a startupTaint that the agent would refuse, before the policy lets it remove that taint. */}}
{{- define "taintd.checkGate" -}}
{{- range $key := include "taintd.gates" . | fromJsonArray }}
{{- if and (regexMatch `^([^/]*\.)?(kubernetes|k8s)\.io/` $key) (not (hasPrefix "startup-taint.cluster-autoscaler.kubernetes.io/" $key)) }}
{{- fail (printf "the startupTaint %q is a key of Kubernetes itself; use your own domain, or startup-taint.cluster-autoscaler.kubernetes.io/taintd" $key) }}
{{- end }}
{{- range list $.Values.taintPrefix "taintd.io/" }}
{{- if and (hasPrefix . $key) (ne $key (print . "unverified")) }}
{{- fail (printf "the startupTaint %q starts with %s, like the taint of a check; write %sunverified, or a key outside that prefix" $key . .) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
