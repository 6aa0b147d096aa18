{{- $release := include "exhibit.release" . | fromJson }}
{{- range $name, $claim := .Values.storage }}
{{- if and (ternary $release.stateful $claim.enabled (eq $name "data")) (not $claim.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "exhibit.metadata" (list $ $name) | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [{{ ternary "ReadWriteOnce" "ReadWriteMany" $release.stateful }}]
  {{- with $claim.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources: {requests: {storage: {{ $claim.size }}}}
{{- end }}
{{- end }}
