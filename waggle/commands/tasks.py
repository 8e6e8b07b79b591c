"""Implements `waggle tasks`, which lists the bundled tasks."""

import textwrap

from tasks.spec.load import BUNDLED, bundled, load_spec
from waggle.console import show, show_json


def tasks(json: bool) -> None:
    specs = {folder: load_spec(folder) for folder in bundled().values()}
    if json:
        listed = [
            {
                "name": folder.name,
                "metric": spec.metric.name,
                "goal": spec.metric.goal,
                "description": spec.description,
                "path": str(folder),
            }
            for folder, spec in specs.items()
        ]
        show_json({"tasks": listed})
        return
    for folder, spec in specs.items():
        sentence = " ".join(spec.description.split()).partition(". ")[0]
        show(f"{folder.name:<9}{spec.metric.goal} {spec.metric.name}")
        show(textwrap.fill(f"{sentence}.", 100, initial_indent=" " * 9, subsequent_indent=" " * 9))
    show(f"\nEach has a README in {BUNDLED}. Try: waggle run circles --time 60s")
