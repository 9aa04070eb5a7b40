"""The tester agent: a model proposes browser steps, and Playwright reports what happens."""
