# A tag such as v0.1.0 drafts a release with binaries, and pushes the container image.
# docs/releasing.md has the steps around it.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  version:
    name: The tag names the crates' version
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: dtolnay/rust-toolchain@stable
      - run: |
          version=$(cargo metadata --no-deps --format-version 1 | jq -r '.packages[] | select(.name == "permadiff-cli") | .version')
          if [ "v$version" != "$GITHUB_REF_NAME" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but Cargo.toml says $version."
            exit 1
          fi

  ci:
    needs: version
    uses: ./.github/workflows/ci.yml

  binaries:
    needs: version
    strategy:
      matrix:
        include:
          - {target: x86_64-unknown-linux-musl, os: ubuntu-24.04}
          - {target: aarch64-unknown-linux-musl, os: ubuntu-24.04-arm}
          - {target: x86_64-apple-darwin, os: macos-15-intel}
          - {target: aarch64-apple-darwin, os: macos-15}
          - {target: x86_64-pc-windows-msvc, os: windows-2025}
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
      CC_aarch64_unknown_linux_musl: musl-gcc
    steps:
      - uses: actions/checkout@v5
      - uses: dtolnay/rust-toolchain@master
        with:
          toolchain: "1.95.0"
          targets: ${{ matrix.target }}
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes musl-tools
      - run: cargo build --release --locked --package permadiff-cli --target "$TARGET"
      - name: Try the binary, and pack it
        run: |
          name=permadiff-$GITHUB_REF_NAME-$TARGET
          suffix=
          [ "$RUNNER_OS" != Windows ] || suffix=.exe
          mkdir -p dist "$name/completions"
          cp "target/$TARGET/release/"{permadiff,kubectl-permadiff}"$suffix" LICENSE README.md schemas/rules.schema.json "$name"
          "$name/permadiff" diff -f examples/autopilot/desired.yaml --live examples/autopilot/live.yaml
          for shell in bash fish powershell zsh; do
            "$name/permadiff" completions "$shell" >"$name/completions/permadiff.$shell"
          done
          "$name/permadiff" man >"$name/permadiff.1"
          if [ "$RUNNER_OS" = Windows ]; then
            7z a "dist/$name.zip" "$name"
          else
            tar -czf "dist/$name.tar.gz" "$name"
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: permadiff-${{ matrix.target }}
          path: dist/*
          if-no-files-found: error

  image:
    needs: [ci, binaries]
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - id: names
        uses: docker/metadata-action@v5
        with:
          images: ghcr.io/${{ github.repository }}
          tags: type=semver,pattern={{version}}
      - uses: docker/build-push-action@v6
        with:
          context: .
          file: deploy/Dockerfile
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ steps.names.outputs.tags }}
          labels: ${{ steps.names.outputs.labels }}

  release:
    needs: image
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: permadiff-*
          merge-multiple: true
      - run: |
          sha256sum permadiff-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes permadiff-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
