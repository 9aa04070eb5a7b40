# The image of sandboxes in pods and containers. It holds the supervisor and the coding agents, and no
# benchmark. BASE must be Debian 12 or later, with Node and npm. To add tools, build on this image.
ARG BASE=docker.io/library/node:22-bookworm-slim

FROM $BASE
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates chromium-headless-shell curl \
        fonts-dejavu-core g++ git make procps python3 python3-venv \
    && rm -rf /var/lib/apt/lists \
    && usermod --login agent --home /sandbox/home --shell /bin/bash nobody
COPY sandbox/install-agent sandbox/make-runtime /usr/local/bin/
COPY agents /tmp/agents
RUN find /tmp/agents -name install.sh -exec bash /usr/local/bin/install-agent {} + && rm -rf /tmp/agents
COPY constraints.txt /tmp/
RUN bash /usr/local/bin/make-runtime /tmp/constraints.txt && rm /tmp/constraints.txt
COPY sandbox/proctor_supervisor /tmp/proctor_supervisor
RUN mv /tmp/proctor_supervisor /opt/proctor/lib/python3* \
    && /opt/proctor/python -m compileall -q /opt/proctor/lib/python3*/proctor_supervisor
USER 65534:65534
ENTRYPOINT ["/opt/proctor/ld.so", "--library-path", "/opt/proctor/lib", "/opt/proctor/bin/python", \
    "-I", "-S", "-X", "utf8", "-m", "proctor_supervisor"]
