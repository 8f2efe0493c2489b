# Build from the repository's root: docker build -f deploy/Dockerfile -t permadiff .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package permadiff-cli --bin permadiff

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/permadiff /usr/local/bin/permadiff
COPY LICENSE /usr/share/doc/permadiff/LICENSE
# A number, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/permadiff"]
