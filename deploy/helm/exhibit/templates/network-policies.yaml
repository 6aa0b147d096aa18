{{- $release := include "exhibit.release" . | fromJson }}
{{- $peers := .Values.networkPolicy }}
{{- range $pod, $daemons := ternary $release.pods dict $peers.enabled }}
{{- $own := get $.Values $pod }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "exhibit.metadata" (list $ $pod) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "exhibit.selector" (list $ $pod) | nindent 6 }}
  policyTypes: [Ingress{{ if hasKey $own "egress" }}, Egress{{ end }}]
  ingress:
    {{- range $daemons }}
    - {ports: [{port: {{ get $release.adminPorts . }}}], from: {{ toJson $peers.monitoring }}}
    {{- end }}
    {{- if eq $pod "gateway" }}
    - {ports: [{port: {{ $release.ports.gateway }}}], from: {{ toJson $peers.clients }}}
    {{- end }}
    {{- if and (has "observer" $daemons) $release.inbound }}
    - {ports: [{port: {{ $release.ports.observer }}}], from: {{ toJson $peers.webhooks }}}
    {{- end }}
    {{- if eq $pod "worker" }}
    - ports: [{port: {{ $release.ports.worker }}}]
      from:
        {{- range list "gateway" $release.observerPod }}
        - podSelector:
            matchLabels:
              {{- include "exhibit.selector" (list $ .) | nindent 14 }}
        {{- end }}
    {{- if $release.embedded }}
    - {ports: [{port: 4318}], from: {{ toJson $peers.senders }}}
    {{- end }}
    {{- end }}
  {{- if hasKey $own "egress" }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: {{ $release.ports.worker }}}]
      to:
        - podSelector:
            matchLabels:
              {{- include "exhibit.selector" (list $ "worker") | nindent 14 }}
    {{- range $own.egress }}
    - {{ toJson . }}
    {{- end }}
  {{- end }}
{{- end }}
