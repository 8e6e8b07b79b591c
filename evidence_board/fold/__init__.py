"""Folds a run's events into its state. `dispatch` sends each event to the file of its topic."""
