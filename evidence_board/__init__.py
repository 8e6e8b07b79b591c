"""Defines a run's log, the objects that are stored beside it, and the state that it folds to."""
