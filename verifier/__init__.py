"""Rebuilds a snapshot, runs it, has it judged, and applies the statistics."""
