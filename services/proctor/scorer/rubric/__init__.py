"""Scores a response on a rubric: takes out its program, counts, decides criteria, and adds up."""
