"""Whole jobs, as the command line offers them."""
