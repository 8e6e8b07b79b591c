"""Decides what the coordinator does next. Every rule is a pure function from the run's state to events."""
