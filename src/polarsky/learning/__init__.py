"""Bayesian layers, the training loop and weight files."""
