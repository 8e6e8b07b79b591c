"""Checks that a run's log is intact and obeys the invariants."""
