{{- /* It runs after the guard has lost its role, so the guard cannot put the exemption back. */}}
{{- define "webhook-doctor.cleanUpMetadata" -}}
labels: {{- include "webhook-doctor.labels" . | nindent 2 }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- /*
Only Helm itself can be trusted to delete this account again, and only Helm lets lookup find anything. Argo CD may
leave a delete hook behind, and other tools would install it for good. There the guard cleans up as it stops.
*/}}
{{- if and .Values.heal.enabled (lookup "v1" "Service" "default" "kubernetes") }}
{{- $name := printf "%s-clean-up" (include "webhook-doctor.name" .) }}
{{- $clusterName := printf "%s.clean-up" (include "webhook-doctor.clusterName" .) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "webhook-doctor.cleanUpMetadata" . | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterName }}
  {{- include "webhook-doctor.cleanUpMetadata" . | nindent 2 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list]
  {{- include "webhook-doctor.editConfigurations" . | nindent 2 }}
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [{{ include "webhook-doctor.name" . }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $clusterName }}
  {{- include "webhook-doctor.cleanUpMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $clusterName }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "webhook-doctor.cleanUpMetadata" . | nindent 2 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 3
  activeDeadlineSeconds: 240
  ttlSecondsAfterFinished: 300
  template:
    metadata:
      {{- $labels := include "webhook-doctor.commonLabels" . | fromYaml }}
      labels: {{- merge $labels (dict "app.kubernetes.io/component" "clean-up") .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "webhook-doctor.pod" . | nindent 6 }}
      containers:
        - name: clean-up
          {{- include "webhook-doctor.container" . | nindent 10 }}
          args:
            - guard
            - --remove-exemption={{ .Release.Namespace }}/{{ include "webhook-doctor.name" . }}
{{- end }}
