# The image of all five services and the pages. BASE must be Debian 12 or later, with Node and npm:
# the gateway asks npm which registry to allow.
ARG BASE=docker.io/library/node:22-bookworm-slim

FROM $BASE AS system
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git libatomic1 python3 tini \
    && rm -rf /var/lib/apt/lists

FROM system AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv \
    && python3 -m venv /opt/uv && /opt/uv/bin/pip install uv==0.13.15
ENV PATH=/opt/uv/bin:$PATH VIRTUAL_ENV=/opt/proctor UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /source
COPY pyproject.toml constraints.txt scripts/vocabulary.sh ./
RUN uv venv --python /usr/bin/python3 $VIRTUAL_ENV \
    && uv pip install --constraint constraints.txt --requirement pyproject.toml \
        --extra bedrock --extra vertex \
    && bash vocabulary.sh $VIRTUAL_ENV uv pip install
COPY . .
RUN uv pip install --no-deps .

FROM system
COPY --from=build /opt/proctor /opt/proctor
ENV PATH=/opt/proctor/bin:$PATH HOME=/tmp
USER 65534:65534
EXPOSE 50051 8780
ENTRYPOINT ["tini", "--", "proctor"]
CMD ["--help"]
