"""Spawns groups, relays findings, grants budget, promotes and stops."""
