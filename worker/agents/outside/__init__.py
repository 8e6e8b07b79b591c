"""Runs another program as an agent, and serves it Waggle's tools over MCP and as shell commands."""
