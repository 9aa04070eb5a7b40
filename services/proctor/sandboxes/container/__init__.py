"""The `container` backend, for Docker and Podman."""
