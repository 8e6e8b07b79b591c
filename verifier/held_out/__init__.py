"""Makes held-out cases for a task that has none, by altering what its own benchmark gives to the project."""
