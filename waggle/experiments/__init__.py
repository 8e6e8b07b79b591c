"""Measurements that compare set-ups."""
