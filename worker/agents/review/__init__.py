"""Runs the models that review a finished run's patch."""
