"""Varies the files that a command reads, in any language, and compares what the two versions print and write."""
