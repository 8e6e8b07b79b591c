"""Keeps a run in a folder, which can be read without a server."""
