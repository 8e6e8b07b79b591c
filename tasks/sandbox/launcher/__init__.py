"""Starts a command, confines it, holds it to its limits and ends all of its processes.

This code runs in a small process of its own, and so imports only the standard library.
"""
