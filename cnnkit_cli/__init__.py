"""The `cnnkit` command: arguments and printing only."""
