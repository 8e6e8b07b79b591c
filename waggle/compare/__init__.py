"""Compares set-ups over many runs, for `waggle compare`."""
