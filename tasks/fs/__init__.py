"""Reads, copies, merges and rewrites a task's files."""
