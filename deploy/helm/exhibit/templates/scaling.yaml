{{- $release := include "exhibit.release" . | fromJson }}
{{- range $pod, $_ := $release.pods }}
{{- $own := get $.Values $pod }}
{{- if ($own.autoscaling).enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "exhibit.metadata" (list $ $pod) | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $release.name }}-{{ $pod }}}
  minReplicas: {{ $own.autoscaling.minReplicas }}
  maxReplicas: {{ $own.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: {{ $own.autoscaling.cpuUtilization }}}}
{{- end }}
{{- if or ($own.autoscaling).enabled (gt (int $own.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "exhibit.metadata" (list $ $pod) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "exhibit.selector" (list $ $pod) | nindent 6 }}
{{- end }}
{{- end }}
