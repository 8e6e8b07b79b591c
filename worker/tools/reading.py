"""The tools that look: read, grep and glob. They run in the host's process."""

import time
from collections.abc import Iterator
from typing import Annotated

import regex
from anyio import to_thread
from pydantic import Field

from evidence_board.board import show
from tasks.editable import matches
from tasks.errors import RefusedFile
from tasks.files import NOT_SOURCE, walk
from worker.tools.desk import Desk, ToolError
from worker.tools.swarm import find_snapshot
from worker.tools.tool import Tool

PAGE = 24_000
MAX_MATCHES = 200
_SEARCH_SECONDS = 5

Glob = Annotated[str, Field(max_length=200)]


class Read(Tool):
    """Read a file of your folder, `board://`, or `snapshot://ID/PATH` (without PATH, its list of files).
    `line` is the first line to show."""

    path: str
    line: Annotated[int, Field(ge=1)] = 1

    async def run(self, desk: Desk) -> str:
        lines = (await self._text(desk)).splitlines(keepends=True)
        if self.line > max(len(lines), 1):
            raise ToolError(f"{self.path} has only {len(lines)} lines")
        page: list[str] = []
        size = 0
        for number, line in enumerate(lines[self.line - 1 :], start=self.line):
            size += len(line)
            if size > PAGE and page:
                return "".join(page) + f"[{len(lines)} lines in all; go on with line={number}]"
            page.append(line if len(line) <= PAGE else f"{line[:PAGE]}[line cut; use bash for the rest]\n")
        return "".join(page) or "(empty)"

    async def _text(self, desk: Desk) -> str:
        if self.path.startswith("board://"):
            return "\n".join(show(entry, width=2500) for entry in reversed(desk.seat.group.board))
        if self.path.startswith("snapshot://"):
            prefix, _, path = self.path.removeprefix("snapshot://").partition("/")
            files = await desk.seat.site.store.get_files(find_snapshot(desk.seat.state, prefix))
            if not path:
                return "\n".join(files)
            if path not in files:
                raise ToolError(f"that snapshot has no {path}; it has {', '.join(files)[:500]}")
            content = files[path][0]
        else:
            content = desk.read(self.path)[0]
        if b"\0" in content:
            raise ToolError(f"{self.path} is binary ({len(content)} bytes); use bash to look at it")
        return content.decode("utf-8-sig", errors="replace")


class Grep(Tool):
    """Find the lines that match a regular expression, in the files that match `glob`."""

    pattern: Annotated[str, Field(max_length=1000)]
    glob: Glob = "**"

    async def run(self, desk: Desk) -> str:
        try:
            return await to_thread.run_sync(lambda: _listed(self._lines(desk)))
        except regex.error as problem:
            raise ToolError(f"the pattern is not a regular expression: {problem}") from None
        except TimeoutError:
            raise ToolError(f"the search took over {_SEARCH_SECONDS} s; use a simpler pattern or fewer files") from None

    def _lines(self, desk: Desk) -> Iterator[str]:
        # Compiling unrolls counted repeats, so nested ones would eat the host's memory.
        repeats = 1
        for count in regex.findall(r"\{\s*(\d+)", self.pattern):
            repeats *= max(int(count), 1)
        if repeats > 100_000:
            raise ToolError("the pattern's counted repeats are too large; use + or *")
        pattern, deadline = regex.compile(self.pattern), time.monotonic() + _SEARCH_SECONDS
        for name in _names(desk, self.glob):
            try:
                content = desk.read(name)[0]
            except (RefusedFile, ToolError):
                continue
            for number, line in enumerate([] if b"\0" in content else content.decode(errors="replace").splitlines(), 1):
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                if pattern.search(line, timeout=left, concurrent=True):
                    yield f"{name}:{number}:{line[:300]}"


class FindFiles(Tool):
    """List the files that match a glob, such as `src/**/*.py`."""

    pattern: Glob

    async def run(self, desk: Desk) -> str:
        return await to_thread.run_sync(lambda: _listed(_names(desk, self.pattern)))


def _names(desk: Desk, pattern: str) -> Iterator[str]:
    pattern = pattern.removeprefix("./").rstrip("/")
    return (name for name, _ in walk(desk.work, NOT_SOURCE) if pattern in ("", ".") or matches(pattern, name))


def _listed(found: Iterator[str]) -> str:
    lines = [line for line, _ in zip(found, range(MAX_MATCHES + 1), strict=False)]
    if len(lines) > MAX_MATCHES:
        lines[-1] = f"[only the first {MAX_MATCHES} are shown]"
    return "\n".join(lines) or "Nothing matches."
