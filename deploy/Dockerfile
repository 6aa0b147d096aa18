# From the repository's root: docker build --file deploy/Dockerfile --tag exhibit .
# Both bases exist for amd64 and arm64. Each platform compiles natively, so another one needs its machine or emulation.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package exhibit

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 65532 --group 65532 /var/lib/exhibit
COPY --from=build /source/target/release/exhibit /usr/local/bin/exhibit
COPY LICENSE /usr/share/doc/exhibit/LICENSE
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV HOME=/var/lib/exhibit
WORKDIR /var/lib/exhibit
ENTRYPOINT ["exhibit"]
