"""What agents need whose loop is not ours: the toolbox over MCP and as shell commands."""
