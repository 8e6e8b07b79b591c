"""Runs code cells in interpreters that keep their state between an agent's calls."""
