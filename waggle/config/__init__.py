"""Reads the user's settings, and turns them into a run's plan."""
