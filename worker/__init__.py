"""Runs the agents: this package holds the host, the kinds of agent, their tools and the harness."""
