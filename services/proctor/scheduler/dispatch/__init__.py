"""Sends each step to a replica of the runner, the tester or the scorer."""
