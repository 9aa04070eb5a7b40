"""The gateway: a sandbox's only way to the network."""
