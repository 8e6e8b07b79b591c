"""`python -m waggle`."""

from waggle.cli import main

main()
