{{- $release := include "exhibit.release" . | fromJson }}
{{- $url := urlParse .Values.config.gateway.public_url }}
{{- $hosts := dict "gateway" $url.hostname "observer" .Values.observer.ingress.host }}
{{- $paths := dict
  "gateway" (list ($url.path | default "/") (printf "/.well-known/oauth-protected-resource%s" (trimSuffix "/" $url.path)))
  "observer" (list "/webhooks" "/changes") }}
{{- /* An Ingress controller may refuse a dot in a path, and "/" covers it. */}}
{{- if has $url.path (list "" "/") }}{{ $_ := set $paths "gateway" (list "/") }}{{ end }}
{{- if and .Values.observer.ingress.enabled (not $release.inbound) }}
  {{- fail "observer.ingress needs the observer, and a tenant with `changes` or a `webhook_secret_file`" }}
{{- end }}
{{- range $daemon, $host := $hosts }}
{{- $ingress := (get $.Values $daemon).ingress }}
{{- if $ingress.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "exhibit.metadata" (list $ $daemon) | nindent 2 }}
  annotations: {{ toJson $ingress.annotations }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ required "An Ingress needs a host: config.gateway.public_url, or observer.ingress.host" $host | quote }}]
      {{- with $ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          {{- range get $paths $daemon }}
          - path: {{ quote . }}
            pathType: Prefix
            backend: {service: {name: {{ $release.name }}-{{ $daemon }}, port: {name: {{ $daemon }}}}}
          {{- end }}
{{- end }}
{{- end }}
