"""Tensor functions with no weights, and the choice of algorithm for each."""
