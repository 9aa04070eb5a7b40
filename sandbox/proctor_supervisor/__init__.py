"""The supervisor that runs in each sandbox. Proctor imports it, but it never imports Proctor."""
