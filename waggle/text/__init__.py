"""Describes a run in words, for the terminal and the dashboard alike."""
