"""Reads recorded runs (Waggle's own, and other agents') as conversations to replay."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from evidence_board import events as ev
from evidence_board.disk.run_folder import RunFolder
from evidence_board.transcripts import Result, read_turn
from waggle.errors import BadInput
from waggle.savings.conversation import Conversation, Step, calibrated
from waggle.savings.other_agents import read_steps
from worker.harness.hashline import ANCHOR

MAX_TRACE = 200 * 2**20


class NoRequests(BadInput):
    """The trace is valid, but holds no model request."""


def with_requests(paths: list[Path]) -> list[Path]:
    """Return the traces that hold model requests, since a glob of runs also matches runs of tuners.

    A path that is not a trace at all is refused.
    """
    usable = []
    for path in paths:
        with suppress(NoRequests):
            read_trace(path)
            usable.append(path)
    return usable


def read_trace(path: Path) -> list[Conversation]:
    if path.name == "events.jsonl" or (path / "events.jsonl").is_file():
        folder = RunFolder(path if path.is_dir() else path.parent)
        conversations = [Conversation(steps, shared=max(len(steps[0].arose) - 2, 0)) for steps in _waggle(folder)]
    elif not path.is_file():
        raise BadInput(f"{path} is not a trace; name a run's folder, a session of Pi or Claude Code, or a .traj.json.")
    elif path.stat().st_size > MAX_TRACE:
        raise BadInput(f"{path} is larger than {MAX_TRACE // 2**20} MiB; split it.")
    else:
        conversations = [calibrated(steps) for steps in read_steps(path) if steps]
    if not conversations:
        raise NoRequests(f"{path} holds no model request; name a run that had a model.")
    return conversations


def _waggle(folder: RunFolder) -> Iterator[list[Step]]:
    current: dict[str, list[Step]] = {}
    for event in folder.events():
        if not isinstance(event, ev.GrantSettled) or event.transcript is None:
            continue
        turn = read_turn(folder.objects.get_files(event.transcript))
        if turn.purpose not in ("agent", "reading"):
            continue
        if turn.tools and event.author in current:
            yield current.pop(event.author)
        # Strip Hashline's anchors. A profile that uses them adds them again in the replay.
        arose = tuple(
            Result(item.call, ANCHOR.sub("", item.text))
            if isinstance(item, Result) and item.call.name == "read"
            else item
            for item in turn.arose
        )
        step = Step(arose, turn.reply, turn.tokens.sent, turn.tokens.output, turn.step_finished)
        current.setdefault(event.author, []).append(step)
    yield from current.values()
