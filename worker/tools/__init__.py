"""Defines the tools that agents call."""
