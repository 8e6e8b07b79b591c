"""Runs the agents that a language model drives through Waggle's own harness."""
