"""Shows a run's progress live in a terminal."""
