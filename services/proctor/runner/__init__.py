"""The runner: lets agents work in sandboxes."""
