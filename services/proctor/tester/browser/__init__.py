"""Tests that drive the program in Chromium."""
