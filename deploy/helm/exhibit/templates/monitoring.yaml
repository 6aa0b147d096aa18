{{- $release := include "exhibit.release" . | fromJson }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "exhibit.metadata" (list $ "metrics") | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "exhibit.selector" (list $ "metrics") | nindent 6 }}
  endpoints:
    {{- range $release.daemons }}
    - {port: {{ . }}-admin, interval: {{ $.Values.serviceMonitor.interval }}}
    {{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
{{- $ours := printf "job=\"%s-metrics\", namespace=%q" $release.name .Release.Namespace }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "exhibit.metadata" (list $ "alerts") | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "alerts.yaml" | replace "job=~\".*exhibit.*\"" $ours | fromYaml | toYaml | nindent 2 }}
{{- end }}
