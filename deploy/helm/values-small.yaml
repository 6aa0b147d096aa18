# One team and no other servers: SQLite and the embedded store, in one worker pod.
internalTls:
  secrets: {gateway: exhibit-gateway-tls, worker: exhibit-worker-tls, observer: exhibit-observer-tls}
gateway: {replicas: 1}
worker: {replicas: 1}
config:
  gateway:
    public_url: https://evidence.example.com
    tls: {cert_file: secrets/exhibit-public-tls/tls.crt, key_file: secrets/exhibit-public-tls/tls.key}
    static_tokens:
      - {token_file: secrets/exhibit/ops-token, tenant: shop, subject: ops}
  trail: {signing_key_file: secrets/exhibit/trail.key}
  tenants:
    shop:
      embedded: {ingest_key_file: secrets/exhibit/ingest-key}
