"""Reads, records and describes trajectories: what an agent was told, and what it said and did."""
