"""Replays recorded conversations through the harness, to find what a profile would cost."""
