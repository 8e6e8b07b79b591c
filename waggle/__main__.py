"""Lets `python -m waggle` run the command line."""

from waggle.cli import main

main()
