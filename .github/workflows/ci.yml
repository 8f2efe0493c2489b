name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

env:
  CARGO_TERM_COLOR: always

jobs:
  test:
    name: Tests and lints
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          # scripts/check-go-api reads the last release from the history.
          fetch-depth: 0
      - uses: dtolnay/rust-toolchain@master
        with:
          # The oldest Rust that Cargo.toml promises.
          toolchain: "1.95.0"
          components: clippy, rustfmt
      - uses: Swatinem/rust-cache@v2
      - uses: actions/setup-go@v6
        with:
          # The package builds with the Go that go/go.mod names. Its tests and the benchmark need a newer one.
          go-version: "1.26"
          cache-dependency-path: "**/go.sum"
      # The scripts install the control plane, the linters and the compiler of the WebAssembly module with it.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
      - name: The README's picture is current
        run: scripts/readme-picture --check

  platforms:
    name: Tests without a cluster
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - name: Keep the fixtures' line ends
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: dtolnay/rust-toolchain@stable
      - uses: Swatinem/rust-cache@v2
      - run: cargo test --locked --package permadiff --package permadiff-loops --package permadiff-rules --package permadiff-cli

  package:
    name: The crates build from their packages
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: dtolnay/rust-toolchain@stable
      - run: cargo publish --workspace --locked --dry-run
        env:
          # permadiff-kube leaves this choice to the program that uses it.
          K8S_OPENAPI_ENABLED_VERSION: "1.34"
