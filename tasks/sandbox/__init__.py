"""Runs one shell command confined and within limits, and leaves no process behind."""
