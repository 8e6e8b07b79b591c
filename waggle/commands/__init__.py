"""Implements the commands. Each has its own file, which is imported only when the command is called."""
