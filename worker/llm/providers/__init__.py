"""Connects to the providers of models, with one file for each."""
