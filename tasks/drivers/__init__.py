"""Holds what runs beside a candidate when its calls are timed. Every command has this folder on its PYTHONPATH."""
