"""Tells a failure that a program meant from one that befell it. Only the first is behaviour that a change must keep."""

import re
import signal

from tasks.fs.folders import Files

_BY_A_SHELL = range(129, 128 + signal.NSIG)
"""A shell reports the signal that killed its child as one of these."""
_CRASH = re.compile(
    r"^(?:.*: )?(?:Segmentation fault|Aborted|Bus error|Illegal instruction|Floating point exception|Killed)"
    r"(?: \(core dumped\))?$|^panic: runtime error|^fatal error: |^Illegal division by zero",
    re.MULTILINE,
)
"""In a pipeline, such a line is all that is left of a crash."""
_UNCAUGHT = [
    (r"^Traceback \(most recent call last\)", r'(?s:.*)^  File "(.*)", line (\d{1,9})'),
    (r"^thread .* panicked at ", r"(?:'.*', )?(\S+?):(\d{1,9})"),
    (r"^goroutine \d+ .*:$", r"(?s:.*?)^\t(\S+):(\d{1,9})"),
    (r"^Exception in thread ", r"(?s:.*?)^\tat .*\((.*):(\d{1,9})\)"),
    (r"^\w*Error\b.*\n(?= +at )", r" +at (?:.*\()?(?:file://)?(.*?):(\d{1,9})"),
]
"""How Python, Rust, Go, Java and Node begin to report what nothing caught, and then name the line that it came from."""
_CANNOT_RUN = 126
"""From this status on, a shell reports a program that it could not start, or that was killed."""
_NEVER_STARTED = r"^(?:Syntax|Indentation|Tab)Error: |^Node\.js v\d|: can't open file |: No module named |^(?:ba)?sh: "
_MEANT = re.compile(rb"\b(?:raise|throw)\b|\bpanic[!(]|\.expect\(")


def is_an_accident(status: int, stderr: str, files: Files) -> bool:
    """`files` are the project's, in which the line that failed is looked up."""
    if status < 0 or status in _BY_A_SHELL or _CRASH.search(stderr):
        return True
    for beginning, place in _UNCAUGHT:
        if begun := re.search(beginning, stderr, re.MULTILINE):
            found = re.compile(place, re.MULTILINE).match(stderr, begun.end())
            return not (found and _is_meant(found[1], int(found[2]), files))
    return False


def has_crashed(status: int, printed: str) -> bool:
    """Return whether a command has ended in any other way than by choosing its exit status."""
    signs = (_CRASH.pattern, _NEVER_STARTED, *(beginning for beginning, _ in _UNCAUGHT))
    return not 0 <= status < _CANNOT_RUN or any(re.search(sign, printed, re.MULTILINE) for sign in signs)


def _is_meant(path: str, number: int, files: Files) -> bool:
    """Java names a file without its folder, and the others with more of them than the project has."""
    if "/workspace/" in path:
        names = [path.partition("/workspace/")[2].removeprefix("./")]
    else:
        names = [name for name in files if f"/{name}".endswith(f"/{path.removeprefix('./')}")]
    lines = (line for name in names if name in files for line in files[name][0].splitlines()[number - 1 : number])
    return any(map(_MEANT.search, lines))
