"""Searches a range of commits for those that made a benchmark slower."""
