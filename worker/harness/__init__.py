"""Implements the harness: mechanisms that save tokens, one in each file, behind the same few hooks."""
