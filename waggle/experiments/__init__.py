"""Keeps two old module names alive for stored runs. The code is in `waggle.savings`."""
