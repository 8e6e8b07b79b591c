"""Knows how the usual kinds of project are built and tested, with one file for each toolchain."""
