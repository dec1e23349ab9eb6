"""Where the current computation will run."""
