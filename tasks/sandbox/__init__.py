"""Runs one shell line confined, within limits, and leaves no process behind."""
