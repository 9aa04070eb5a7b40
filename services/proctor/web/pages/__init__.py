"""The pages, with their routes."""
