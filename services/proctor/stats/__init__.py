"""Intervals and differences that suit small samples. docs/statistics.md gives the methods."""
