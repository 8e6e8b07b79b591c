"""Turns a project's own benchmark suite into a task, with one small adapter for each kind of suite."""
