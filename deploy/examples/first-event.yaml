# The least that sends a signed event when a build of one repository fails. docs/your-own-data.md has the steps.
version: 1
gateway:
  static_tokens: [{token_file: secrets/token, tenant: acme, subject: me}]
tenants:
  acme:
    repositories:
      acme/shop:
        ci: {type: github, token_file: secrets/github}
    routes:
      triage: {url: "http://127.0.0.1:8080", secret_file: secrets/triage}
