"""Reads a task: its task.toml, its workspace and its judge."""
