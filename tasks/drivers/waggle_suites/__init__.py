"""Runs a project's own benchmarks with their own tool, inside the sandbox. It needs only the standard library."""
