{{- if .Values.internalTls.certManager }}
{{- $release := include "exhibit.release" . | fromJson }}
# The authority is this release's own: under a shared one, whoever may request a certificate could pose as the gateway.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "exhibit.metadata" (list $ "self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "exhibit.metadata" (list $ "authority") | nindent 2 }}
spec:
  isCA: true
  commonName: Exhibit internal authority
  secretName: {{ $release.name }}-authority
  duration: 87600h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $release.name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "exhibit.metadata" (list $ "authority") | nindent 2 }}
spec:
  ca: {secretName: {{ $release.name }}-authority}
{{- range $release.daemons }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "exhibit.metadata" (list $ .) | nindent 2 }}
spec:
  secretName: {{ $release.name }}-{{ . }}-tls
  commonName: exhibit-{{ . }}
  {{- if eq . "worker" }}
  dnsNames: {{ list "exhibit-worker" (printf "%s-worker" $release.name) | uniq | toJson }}
  usages: [digital signature, server auth]
  {{- else }}
  dnsNames: [exhibit-{{ . }}]
  usages: [digital signature, client auth]
  {{- end }}
  privateKey: {algorithm: ECDSA, size: 256, encoding: PKCS8, rotationPolicy: Always}
  issuerRef: {kind: Issuer, name: {{ $release.name }}-authority}
{{- end }}
{{- end }}
