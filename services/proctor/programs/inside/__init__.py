"""Scripts that run in a sandbox, on whichever Python it has."""
