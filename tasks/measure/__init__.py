"""Defines the ways in which a run of a task's command becomes a score, with one file for each."""
