"""Runs a suite's own Python: its tools and its checks. Each trial gets a fresh process."""
