"""The scorer: measures, and does all the arithmetic."""
