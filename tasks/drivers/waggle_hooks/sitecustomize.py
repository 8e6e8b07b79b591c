"""Starts the hook that $WAGGLE_HOOK names, in each Python process of a command that is being analysed."""

import os
import time
from importlib import import_module

_HOOK = os.environ.get("WAGGLE_HOOK")

if _HOOK == "wait":
    time.sleep(0.15)  # py-spy looks for new processes ten times a second, and would miss the start of this one.
elif _HOOK == "calls":
    import_module("waggle_behaviour.recorder").start()
elif _HOOK in ("sampler", "lines", "recorder"):
    import_module(f"waggle_hooks.{_HOOK}").start()
elif _HOOK == "altering":
    import_module("waggle_behaviour.altering").start()
