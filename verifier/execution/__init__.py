"""Executes a task's commands: it builds a snapshot, runs it on a case, and has the output judged."""
