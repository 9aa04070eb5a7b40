"""The tester: installs, starts and tests a program in a fresh sandbox."""
