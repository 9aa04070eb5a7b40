"""Installs and starts the program that is to be tested."""
