# One image for all four services. From the repository's root:
#
#   docker build -f deploy/Dockerfile -t baton .
#
# To use binaries that are already built, put them in dist/ and add:
#
#   --build-arg PREBUILT=dist --build-arg RUST_IMAGE=debian:bookworm-slim
ARG RUST_IMAGE=rust:1.95-bookworm
ARG DEBIAN_IMAGE=debian:bookworm-slim

FROM ${DEBIAN_IMAGE} AS system
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl git tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 baton \
    && useradd --uid 10001 --gid baton --create-home baton \
    && install -d -o baton -g baton /var/lib/baton \
        /run/baton/cluster /run/baton/database /run/baton/providers /run/baton/runner \
    && chmod 711 /usr/bin/tini

FROM ${RUST_IMAGE} AS build
ARG PREBUILT
WORKDIR /src
COPY . .
RUN deploy/image/build baton baton

FROM system AS baton
COPY deploy/image/baton-entrypoint deploy/image/baton-compose-setup /usr/local/bin/
# Linux hides the environment of a program that its user cannot read. So tini and the health checks, which are given
# the runner's keys, do not show them to agents' commands.
COPY --from=build /out/baton /usr/local/bin/
ENV BATON_STATE_DIR=/var/lib/baton BATON_LISTEN=0.0.0.0:18789
USER 10001:10001
WORKDIR /var/lib/baton
EXPOSE 18789
# tini reaps the processes that commands leave behind.
ENTRYPOINT ["tini", "--", "baton-entrypoint"]
CMD ["up"]

# The stand-in model of the compose file's demo profile. It is no part of the image above.
FROM build AS build-demo-model
ARG PREBUILT
RUN deploy/image/build baton-testkit baton-demo-model

FROM system AS demo-model
COPY --from=build-demo-model /out/baton-demo-model /usr/local/bin/
USER 10001:10001
ENTRYPOINT ["tini", "--", "baton-demo-model"]

# What a build without --target gives.
FROM baton
