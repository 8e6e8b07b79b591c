"""Speaks the call protocol from Python, makes inputs for it, and adapts other tools' benchmarks.

docs/calls.md describes the protocol. This package runs in the project's interpreter, so it keeps to Python 3.9 and
to the standard library.
"""
