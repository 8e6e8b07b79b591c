"""Gives every kind of agent what it works with: the run, its place in it, and its private workspace."""
