name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup toolchain install 1.95.0 --profile minimal --component clippy,rustfmt && rustup default 1.95.0
      - uses: Swatinem/rust-cache@v2
      - uses: mamba-org/setup-micromamba@v2
      - run: make lint
      - run: make test
      # The rest of test-services needs data sets that are not in the repository.
      - run: 'make test-services ONLY="-- deploy:: mcp:: observer:: store:: trail::"'
      - run: fuzz/run 20

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: docker build --file deploy/Dockerfile --tag exhibit .
      - run: docker run --rm --read-only exhibit --version
