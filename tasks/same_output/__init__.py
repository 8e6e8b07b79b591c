"""Decides whether two outputs are the same within a task's tolerance, and spoils outputs to try a judge on them."""
