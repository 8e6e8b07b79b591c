"""Scores a snapshot on a set of cases."""
