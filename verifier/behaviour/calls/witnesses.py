"""Writes a difference as lines that anyone can paste, and reads one back to try it again."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import count, zip_longest
from string import ascii_lowercase

import msgspec
from msgspec import Struct

from evidence_board.concurrency import map_concurrently
from evidence_board.events import Witness
from verifier.behaviour.calls.answers import Node
from verifier.behaviour.calls.recording import VARIABLE
from verifier.behaviour.calls.running import Answer, Job, run_job
from verifier.behaviour.calls.script import BINDING, Script
from verifier.behaviour.calls.suspects import Examiner, Found

_STATEMENT = re.compile(r"del |def |[\w.]+(?:\[.*\])? \S*(?<![=!<>])= ")
_DOTTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|(?<![\w.])([A-Za-z][\w.]*)""")
_LONGEST_ANSWER = 200
_LONGEST_TEXT = 2500
_ENDLESS = 200
"""An iterator that gave this many items may have no end."""


class Replay(Struct, frozen=True):
    script: Script
    modules: tuple[str, ...]
    meant: tuple[str, ...] = ()


async def write_witnesses(examiner: Examiner, found: Sequence[Found]) -> list[Witness]:
    """The old and the new answer are what the lines print, unless only a closer look tells them apart."""
    if not found:
        return []
    printed = [_as_printed(each) for each in found]
    job = Job([[script] for script in printed], examiner.modules, seconds=10.0, limit=2.0, shows=True)
    old, new = await map_concurrently(lambda side: run_job(side, job), (examiner.old, examiner.new), 2)
    witnesses = []
    for at, each in enumerate(found):
        before, after = (_last_printed(side.to.get((at, 0))) for side in (old, new))
        if before == after:
            before, after = str(each.difference.old), str(each.difference.new)
        modules = modules_in(printed[at], examiner.modules)
        replay = Replay(each.script, modules, tuple(filter(None, [each.last.place, each.difference.old.place])))
        witnesses.append(
            Witness(
                kind="calls",
                name=each.name,
                text=as_text(printed[at], modules),
                old=_around_the_difference(before, after),
                new=_around_the_difference(after, before),
                excuse=each.excuse,
                replay=msgspec.json.encode(replay).decode(),
            )
        )
    return witnesses


def read_replay(witness: Witness) -> Replay | None:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(witness.replay, type=Replay)
    return None


def modules_in(script: Script, known: Collection[str]) -> tuple[str, ...]:
    used = set()
    for path in (path for line in script for path in _DOTTED.findall(line.code)):
        while path and path not in known:
            path = path.rpartition(".")[0]
        used.add(path)
    return tuple(sorted(used - {""}))


def as_text(script: Script, modules: Sequence[str], prints: bool = True) -> str:
    *before, last = (BINDING.sub(r"\1 = \2", line.code) if line.code[:3] == "(_w" else line.code for line in script)
    last = f"print(repr({last}))" if prints and not _STATEMENT.match(last) else last
    text = "\n".join([*(f"import {module}" for module in modules), *before, last])
    for name in set(re.findall(r"(?m)^(_w\d+_) = ", text)):
        if text.count(name) == 1:
            text = text.replace(f"{name} = ", "")
    letters = (f"{letter}{number or ''}" for number in count() for letter in ascii_lowercase)
    free = (name for name in letters if name not in (*modules, "i"))
    names = {number: next(free) for number in dict.fromkeys(VARIABLE.findall(text))}
    text = VARIABLE.sub(lambda found: names[found[1]], text)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}\n# The rest is too long to show."


def _as_printed(found: Found) -> Script:
    *before, last = found.script
    old, new = found.difference.old, found.difference.new
    if found.last.type == "coroutine" and old is not found.last:
        return (*before, last._replace(code=f"asyncio.run({last.code})"))
    if found.last.type == "iterator" and (old is not found.last or new.type == "iterator" or new.type == "raises"):
        is_endless = len(found.last.items) >= _ENDLESS
        code = f"[each for _, each in zip(range({_ENDLESS}), {last.code})]" if is_endless else f"list({last.code})"
        return (*before, last._replace(code=code))
    return found.script


def _last_printed(answer: Answer | None) -> str:
    node = answer.nodes[-1] if answer else Node("endless")
    if node.type == "prints" and node.items:
        return f"prints {node.text}, and {_shown(node.items[0])}"
    return _shown(node)


def _shown(node: Node) -> str:
    if node.type == "shown":
        return re.sub(r" at 0x[0-9a-f]+", "", node.text)
    return "raises nothing" if node.type == "done" else str(node)


def _around_the_difference(text: str, other: str) -> str:
    shared = next((at for at, (one, two) in enumerate(zip_longest(text, other)) if one != two), 0)
    start = 0 if len(text) <= _LONGEST_ANSWER else max(shared - _LONGEST_ANSWER // 3, 0)
    end = start + _LONGEST_ANSWER
    return f"{'...' * bool(start)}{text[start:end]}{'...' * (end < len(text))}"
