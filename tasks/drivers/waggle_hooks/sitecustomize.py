"""Starts the hook that $WAGGLE_HOOK names, in each Python process of a command that is being analysed."""

import os
from importlib import import_module

_HOOK = os.environ.get("WAGGLE_HOOK")

if _HOOK == "wait":
    import_module("waggle_hooks.watcher").wait_to_be_found()
elif _HOOK in ("watcher", "sampler"):
    import_module("waggle_hooks.watcher").Watcher(samples=_HOOK == "sampler").start()
elif _HOOK == "calls":
    import_module("waggle_behaviour.recorder").start()
elif _HOOK in ("lines", "recorder"):
    import_module(f"waggle_hooks.{_HOOK}").start()
elif _HOOK == "altering":
    import_module("waggle_behaviour.altering").start()
