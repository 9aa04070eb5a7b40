"""Code that the tester copies into sandboxes. It runs on their Python, and imports none of ours."""
