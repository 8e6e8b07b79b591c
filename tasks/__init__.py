"""Defines the task format and the sandbox that runs a task's commands, and holds the bundled tasks."""
