"""The host, its agents and their tools."""
