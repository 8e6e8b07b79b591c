"""Cells: interpreters that keep their state between an agent's calls."""
