"""Runs a task whose cases are themselves runs, as the task `harness` is with a model."""
