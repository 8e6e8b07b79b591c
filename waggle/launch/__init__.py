"""Starts a run: it checks the machine, starts the local processes, and runs the coordinator."""
