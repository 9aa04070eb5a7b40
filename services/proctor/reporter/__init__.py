"""The reporter: presents runs."""
