"""A model carries out a check in the browser. It proposes steps; Playwright supplies the facts."""
