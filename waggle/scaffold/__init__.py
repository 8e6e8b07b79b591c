"""Writes a new task from a project or from another tool's task, for `waggle init`."""
