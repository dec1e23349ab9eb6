"""The commands. Each imports cnnkit itself, so that `--help` does not wait for TensorFlow."""
