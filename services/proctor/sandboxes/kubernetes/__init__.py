"""The `kubernetes` backend: a pod per sandbox."""
