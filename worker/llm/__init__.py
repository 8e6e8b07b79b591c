"""Sends requests to language models, and accounts for what they cost."""
