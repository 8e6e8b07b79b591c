"""Speaks the call protocol from Python, makes inputs for it, and adapts other tools' benchmarks.

docs/reference/tasks.md describes the protocol. The package runs in the project's interpreter, so it keeps to
Python 3.9 and to the standard library.
"""
