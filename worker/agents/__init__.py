"""Defines the kinds of agent, with one folder for each."""
