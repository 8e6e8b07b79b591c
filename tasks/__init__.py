"""The task format, the sandbox that runs a task's commands, and the bundled tasks."""
