"""Tests that are a shell command."""
