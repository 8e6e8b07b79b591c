"""Finds, creates and follows the runs that commands work on."""
