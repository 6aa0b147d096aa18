version: 1
data_dir: /var/lib/exhibit/data
gateway:
  listen: 0.0.0.0:8765
  public_url: http://localhost:8765
  tls: terminated_by_proxy   # plain HTTP: compose.yaml publishes the port on loopback only
  static_tokens:
    - {token_file: /var/lib/exhibit/token, tenant: local, subject: local}
worker:
  otlp_listen: 0.0.0.0:4318
tenants:
  local:
    embedded: {ingest_key_file: /var/lib/exhibit/ingest-key}
