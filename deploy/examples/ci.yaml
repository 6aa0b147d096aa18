# CI only: an agent on this machine hears of failed builds and reads them. No telemetry tool is listed.
# exhibit serve --config ci.yaml
version: 1
gateway:
  admin_listen: 127.0.0.1:9765
  static_tokens:
    - {token_file: secrets/triage-token, tenant: shop, subject: triage}

tenants:
  shop:
    repositories:
      acme/shop:
        ci: {type: github, token_file: secrets/github}
        watch_branches: [main]
      acme/billing:
        ci: {type: jenkins, url: "https://jenkins.example.com", username: exhibit, password_file: secrets/jenkins}
        scm: {type: bitbucket, token_file: secrets/bitbucket}
        workflows: [billing]
    routes:
      triage: {url: "http://127.0.0.1:9000/hooks/ci", secret_file: secrets/triage-webhook}
