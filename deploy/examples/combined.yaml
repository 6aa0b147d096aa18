# Telemetry and CI: each deploy is a change, and is judged by the telemetry before and after it.
# exhibit serve --config combined.yaml, behind a proxy on this machine that ends TLS.
version: 1
database: {url_file: secrets/postgres}
trail: {signing_key_file: secrets/trail.key, checkpoint_dir: /mnt/lasting/exhibit}
gateway:
  admin_listen: 127.0.0.1:9765
  public_url: https://evidence.example.com
  tls: terminated_by_proxy
  cookie_key_file: secrets/cookie
  issuers:
    - issuer: https://login.example.com/realms/main
      tenant_claim: /org_id
      tenants: {org_8f3a: shop}
      browser_client: {id: exhibit}
observer:
  listen: 127.0.0.1:8767
  tls: terminated_by_proxy

tenants:
  shop:
    metrics: {type: prometheus, url: "https://prometheus.example.com"}
    logs: {type: loki, url: "https://loki.example.com"}
    traces: {type: tempo, url: "https://tempo.example.com"}
    repositories:
      acme/shop:
        ci: {type: github, token_file: secrets/github}
        services: [checkout]
        deploys: [deploy.yml]
        watch_branches: [main]
        webhook_secret_file: secrets/github-webhook
    changes: {secret_file: secrets/changes}
    routes:
      triage: {url: "https://agent.example.com/hooks/ci", secret_file: secrets/triage-webhook}
