"""Finds the new files that nothing refers to, such as an agent's backups and scratch scripts."""

import re
from pathlib import PurePosixPath

from tasks.fs.folders import Files
from verifier.delivery.weighing import is_sound
from verifier.execution.job_context import JobContext
from verifier.qualification.live_edits import broken


async def stray_files(context: JobContext, files: Files) -> list[str]:
    """A build or a program may also load files by a wildcard, so the code must work with these broken."""
    task = context.prepared.task
    everything = {name: file[0] for name, file in {**task.workspace, **files}.items()}
    everything[""] = task.spec.run.model_dump_json().encode()

    def is_named(path: str) -> bool:
        stem = PurePosixPath(path).name.partition(".")[0]
        word = re.compile(rb"\b%s\b" % re.escape(stem.encode(errors="replace")))
        is_special = not stem or stem.startswith("__")
        return is_special or any(word.search(text) for name, text in everything.items() if name != path)

    strays = [path for path in files if path not in task.workspace and not is_named(path)]
    is_unused = (
        strays and await is_sound(context, broken(files, strays)) and await is_sound(context, without(files, strays))
    )
    return strays if is_unused else []


def without(files: Files, paths: list[str]) -> Files:
    return {path: file for path, file in files.items() if path not in paths}
