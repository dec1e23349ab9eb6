"""Long checks of what must not break. docs/results.md has the commands and their results."""
