"""Calls to model providers, and what they cost. Heavy libraries are imported only when used."""
