# The image of sandbox pods. It holds the supervisor and the coding agents, and no benchmark.
# BASE must be Debian 12 or later, with Node and npm. To add tools, build on this image.
ARG BASE=docker.io/library/node:22-bookworm-slim

FROM $BASE
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates chromium-headless-shell curl \
        fonts-dejavu-core g++ git make procps python3 python3-venv \
    && rm -rf /var/lib/apt/lists \
    && usermod --login agent --home /sandbox/home --shell /bin/bash nobody
COPY sandbox/install-agent /usr/local/bin/
COPY agents /tmp/agents
RUN install-agent /tmp/agents/*/install.sh && rm -rf /tmp/agents
COPY constraints.txt /opt/supervisor/
RUN python3 -m venv /opt/supervisor \
    && /opt/supervisor/bin/pip install --no-cache-dir --constraint /opt/supervisor/constraints.txt \
        grpcio protobuf
COPY sandbox/proctor_supervisor /opt/supervisor/code/proctor_supervisor
RUN echo /opt/supervisor/code > "$(echo /opt/supervisor/lib/*/site-packages)/supervisor.pth" \
    && /opt/supervisor/bin/python -m compileall -q /opt/supervisor/code
USER 65534:65534
ENTRYPOINT ["/opt/supervisor/bin/python", "-m", "proctor_supervisor"]
