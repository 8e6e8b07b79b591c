"""Runs two sides against each other. Every such measurement goes through `compare`, in loop.py."""
