"""Checks what a client asks for, and carries the run out, trial by trial."""
