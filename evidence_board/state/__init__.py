"""Holds the data that the fold makes of a log: the run, its boards and its merge queue."""
