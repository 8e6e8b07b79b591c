"""Measurements of Waggle, each beside what it is compared with. `docs/measurements.md` has the figures."""
