# The last stage runs no command, so its base needs only glibc and libgcc, as new as the first's.
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
ARG PROFILE=release
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --profile "${PROFILE}" --root /out \
    && strip /out/bin/ignis \
    && mkdir -p /out/lib/ignis

FROM ${RUNTIME_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /out/bin/ignis /usr/local/bin/ignis
# A new volume takes its owner from this directory.
COPY --from=build --chown=65532:65532 /out/lib/ /var/lib/
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV HOME=/var/lib/ignis IGNIS_STATE=/var/lib/ignis/state.db IGNIS_LISTEN=0.0.0.0:9918
VOLUME /var/lib/ignis
EXPOSE 9918
HEALTHCHECK --interval=30s --timeout=5s --start-period=30s CMD ["/usr/local/bin/ignis", "check", "--health"]
ENTRYPOINT ["/usr/local/bin/ignis"]
CMD ["serve"]
