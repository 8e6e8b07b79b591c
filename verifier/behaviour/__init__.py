"""Runs the baseline and a candidate on inputs that nobody thought of, to find one on which they differ."""
