"""The scorer: turns answers and test results into scores and summaries."""
