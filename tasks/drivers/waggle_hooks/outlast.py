"""Runs a command. py-spy stops once no Python is left, as between two of a shell's commands, so this one stays."""

import subprocess
import sys

if __name__ == "__main__":
    sys.exit(subprocess.call(sys.argv[1:], close_fds=False))
