"""Runs the models that review a run's patch."""
