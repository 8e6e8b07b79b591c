"""Records the calls that are made to a project, and runs scripts of such calls.

The package runs in the project's interpreter, so it keeps to Python 3.8 and to the standard library.
"""
