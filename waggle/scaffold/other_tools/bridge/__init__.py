"""Runs the evaluator of an OpenEvolve, ShinkaEvolve or CORAL task. `waggle init` copies this package into the task.

It runs under the task's own interpreter, so it imports only the standard library, and NumPy if a value needs it.
"""
