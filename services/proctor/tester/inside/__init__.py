"""Code that the tester copies into sandboxes. It runs on their Python, without Proctor."""
