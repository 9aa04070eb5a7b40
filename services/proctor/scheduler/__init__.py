"""The scheduler: the only service that has state."""
