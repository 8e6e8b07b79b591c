"""Implements the `waggle` command line and everything that it shows to people."""

__version__ = "0.1.0"
