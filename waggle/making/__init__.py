"""Makes a task out of a project, or out of another tool's task."""
