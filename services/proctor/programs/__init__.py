"""Gives a program its sandbox and its dependencies, in the same way for agents and for tests."""
