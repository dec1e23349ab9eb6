"""cnnkit beside its peers. docs/performance.md has the commands and their results."""
