"""Turns a verified snapshot into a patch and a note for its pull request."""
