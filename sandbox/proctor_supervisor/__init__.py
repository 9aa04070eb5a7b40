"""What runs inside a sandbox. It knows nothing of Proctor, which imports its formats."""
