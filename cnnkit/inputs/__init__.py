"""From a file's bytes to a model's input. Training and the served graph share these functions."""
