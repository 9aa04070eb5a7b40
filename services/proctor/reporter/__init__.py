"""The reporter service, which renders reports, comparisons and leaderboards."""
