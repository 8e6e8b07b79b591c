"""Implements the Evidence-Preserving Reducer: a long log becomes a short receipt.

A receipt quotes only lines of the log, which is kept whole in the observation store.
"""

import re
from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from evidence_board.transcripts import Call
from worker.harness.context import Context
from worker.harness.mechanism import Mechanism, Services
from worker.harness.prompts import prompt
from worker.llm.tokens import CHARACTERS_PER_TOKEN
from worker.runtime.observations import paged_lines
from worker.tools.tool import Output

# What these print is a log. What cat, grep or diff prints is what the agent asked to see.
_MAKES_A_LOG = re.compile(
    r"(?:^|[\s;&|(/])(?:make|cmake|ninja|ctest|pytest|unittest|tox|runtests\S*|cargo|go|npm|npx|pnpm|yarn|tsc|mvn|gradlew?"
    r"|cc|gcc|g\+\+|clang\S*|rustc|javac|nvcc|pip3?|mypy|ruff|valgrind|(?:bin|\.)/test\S*)(?=$|[\s;&|)])"
)
_TELLING = re.compile(
    r"error|fail|fatal|panic|exception|traceback|assert|undefined|segmentation|warning|^E ", re.IGNORECASE
)
_SECRET = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY|\b(?:sk-|gh[pousr]_|github_pat_|xox[abp]-|AIza|AKIA|hf_|eyJ)[\w-]{12}"
    r"|(?i:(?:key|secret|passw(?:or)?d|token|authorization)[\"']?\s?[:=]\s?[\"']?\S{6}|\bbearer \S{8})|://[^\s/:]{1,99}:[^\s/]{1,99}@"
)
_MOST_FOR_THE_MODEL = 100_000
_FIRST = 2
_LAST = 10
"""The lines at each end of a log that always stay. A tool sums up at the end."""
_TELLING_LINES = 15
_LONGEST_QUOTE = 300


class Receipt(BaseModel):
    summary: Annotated[str, Field(max_length=600)]
    quotes: Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=1, max_length=40)]


class Reducer(Mechanism):
    name = "evidence_preserving_reducer"

    async def after_tool(self, context: Context, services: Services, call: Call, output: Output) -> Output:
        log = output.log
        if log is None or len(log.text) <= self.profile.reduce_above or not _MAKES_A_LOG.search(log.command):
            return output
        lines = paged_lines(log.text)
        if services.has_reducer and len(log.text) <= _MOST_FOR_THE_MODEL and not _SECRET.search(log.text):
            instruction = prompt(self.profile, "reducer")
            body = _checked(await services.ask_reducer(self.name, instruction, log.text), lines)
        else:
            body = _quote(lines, _extract(lines))
        if body is None or len(body) > len(output.text) / 2:
            return output
        title = f"[receipt for {len(lines)} lines; read {context.observations.put(log.text)} for all]"
        text = "\n".join([title, body, f"[the command {log.failure or 'exited with status 0'}]"])
        context.note_dropped(self.name, [context.observations.handle(log.text)])
        context.spare_on_entry(self.name, (len(output.text) - len(text)) / CHARACTERS_PER_TOKEN)
        return replace(output, text=text)


def _extract(lines: list[str]) -> set[int]:
    """Choose the lines to quote without a model, and return their indexes.

    They are the start, the end, and the first of each kind of alarming line with its neighbours. Warnings are chosen
    last.
    """
    kinds: dict[str, int] = {}
    for index, line in enumerate(lines):
        if _TELLING.search(line):
            kinds.setdefault(re.sub(r"\d+", "", line), index)
    telling = sorted(kinds.values(), key=lambda index: "warning" in lines[index].lower())[:_TELLING_LINES]
    near = {index + offset for index in telling for offset in (-1, 0, 1)}
    return {*range(_FIRST), *near, *range(len(lines) - _LAST, len(lines))} & set(range(len(lines)))


def _checked(answer: str | None, lines: list[str]) -> str | None:
    """Return the model's receipt, or None unless every quote is in the log. The lines shown are the log's own."""
    try:
        receipt = Receipt.model_validate_json((answer or "").strip().removeprefix("```json").strip("`"))
    except ValidationError:
        return None
    found = set()
    for part in (part.strip() for quote in receipt.quotes for part in quote.split("\n") if part.strip()):
        if (index := next((index for index, line in enumerate(lines) if part in line), None)) is None:
            return None
        found.add(index)
    return f"Summary, not checked: {' '.join(receipt.summary.split())}\n{_quote(lines, found)}" if found else None


def _quote(lines: list[str], indexes: set[int]) -> str:
    return "\n".join(f"{index + 1}: {lines[index].rstrip()[:_LONGEST_QUOTE]}" for index in sorted(indexes))
