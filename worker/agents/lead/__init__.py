"""Runs the lead, a model that reads every board and steers the groups."""
