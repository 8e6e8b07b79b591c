"""Measures Waggle, each time beside a point of comparison. `docs/measurements.md` has the figures."""
