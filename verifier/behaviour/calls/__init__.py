"""Compares two versions of a Python project by their answers to calls. search.py leads, and uses the rest."""
