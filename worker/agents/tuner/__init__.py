"""Runs the agents that search a task's knobs, and need no model."""
