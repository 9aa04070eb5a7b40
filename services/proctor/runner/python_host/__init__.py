"""Calls users' Python, in Proctor's process, in another interpreter or in a sandbox.

This package may be imported by itself, so it uses only the standard library of Python 3.9.
"""
