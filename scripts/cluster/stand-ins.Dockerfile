# The test cluster pulls nothing, so these take the place of public images.

# Debian with Node, which trusts and asks what this machine does.
FROM scratch AS base
ADD debian.tar /
ADD node.tar /opt/
COPY ca-certificates.crt /opt/ca.pem
ARG REGISTRY
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin npm_config_registry=$REGISTRY \
    SSL_CERT_FILE=/opt/ca.pem PIP_CERT=/opt/ca.pem NODE_EXTRA_CA_CERTS=/opt/ca.pem
RUN ln -s /opt/node/bin/node /opt/node/bin/npm /opt/node/bin/npx /usr/local/bin/

# For tasks: Debian with neither Node nor Python.
FROM localhost/proctor-test-base AS stripped
RUN rm -rf /opt/node /usr/local/bin/* /usr/share/locale
FROM scratch AS bare
COPY --from=stripped / /

FROM scratch AS pause
COPY catatonit /
ENTRYPOINT ["/catatonit", "-P"]

# For both servers of k8s/overlays/try, with the user that PostgreSQL's public image has.
FROM localhost/proctor-test-base AS servers
RUN useradd --uid 999 postgres \
    && apt-get update -qq && apt-get install -y -qq --no-install-recommends postgresql-15 \
    && rm -rf /var/lib/apt/lists /var/lib/postgresql/15 /usr/lib/*/libLLVM* /usr/lib/*/libz3*
COPY weed /usr/bin/
ENV PATH=$PATH:/usr/lib/postgresql/15/bin
