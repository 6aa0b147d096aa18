# Everything in one container, with the embedded store, on this machine's loopback.
name: exhibit

x-exhibit: &exhibit
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - data:/var/lib/exhibit
    - ./exhibit.yaml:/etc/exhibit/exhibit.yaml:ro

services:
  keys:
    <<: *exhibit
    entrypoint: [sh, -ec]
    command:
      - cd /var/lib/exhibit; for key in token ingest-key; do [ -e $$key ] || exhibit keygen secret $$key; done
  exhibit:
    <<: *exhibit
    command: [serve, --config, /etc/exhibit/exhibit.yaml]
    depends_on:
      keys: {condition: service_completed_successfully}
    ports: ["127.0.0.1:8765:8765", "127.0.0.1:4318:4318"]
    restart: unless-stopped
    stop_grace_period: 30s

volumes:
  data:
