"""Keeps the values of variables, and quotes of held-out cases, out of what people share of a run."""
