"""Defines the tools that read files: `read`, `grep` and `glob`. They run in the host's process."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Annotated

import regex
from anyio import to_thread
from pydantic import Field

from evidence_board.state.board import show
from evidence_board.state.ideas import show_idea
from tasks.errors import RefusedFile
from tasks.fs.editable import matches
from tasks.fs.folders import NOT_SOURCE, is_plain, lies_in, walk
from worker.runtime.github import Unavailable
from worker.runtime.observations import PAGE, page, paged_lines
from worker.runtime.workspace import ToolError, Workspace, lines_of
from worker.tools.swarm import find_snapshot
from worker.tools.tool import Output, Tool

MAX_MATCHES = 200
_MATCHES_KEPT = 5000
"""How many matches a search keeps behind its handle, for the agent to page through."""
_SEARCH_SECONDS = 5
_FILES_FOLLOWED = 20

Glob = Annotated[str, Field(max_length=200)]


class Read(Tool):
    """Read a file of your folder, `obs://ID`, `board://`, or `snapshot://ID/PATH` (without PATH, its list of files).
    It shows `count` lines from `line`, up to 24,000 characters."""

    path: str
    line: Annotated[int, Field(ge=1)] = 1
    count: Annotated[int, Field(ge=1)] | None = None

    async def run(self, workspace: Workspace) -> Output:
        is_file = "://" not in self.path
        lines = self._lines(workspace.read(self.path)[0]) if is_file else await self._read_url(workspace)
        if self.line > max(len(lines), 1):
            raise ToolError(f"{self.path} has only {len(lines)} lines")
        shown, more = page(lines, self.line, self.count)
        labels = (self.label(workspace, lines, index) if is_file else "" for index in shown)
        texts = (
            line if len(line) <= PAGE else f"{line[:PAGE]}[line cut; use bash]\n"
            for line in lines[shown.start : shown.stop]
        )
        return Output(self._outdated(workspace) + ("".join(map(str.__add__, labels, texts)) + more or "(empty)"))

    def _outdated(self, workspace: Workspace) -> str:
        """Return a warning if the path is a handle, and a file whose text it holds has changed since."""
        versions = workspace.observations.versions(self.path)
        changed = [path for path, version in versions.items() if workspace.version(path) != version]
        if not changed:
            return ""
        return f"[This is old text: {', '.join(changed[:10])} has changed since. Read the file itself.]\n"

    def label(self, workspace: Workspace, lines: Sequence[str], index: int) -> str:
        """Return the prefix for a line of a file. Hashline overrides this to show its anchors."""
        return ""

    async def _read_url(self, workspace: Workspace) -> list[str]:
        scheme, _, rest = self.path.partition("://")
        if self.path == "board://ideas":
            return [f"{show_idea(idea, 1000)}\n" for idea in workspace.agent.state.ideas.listed]
        if scheme == "board":
            entries = workspace.agent.state.dead_ends if rest == "dead-ends" else workspace.agent.group.board
            return [show(entry, width=2500) + "\n" for entry in reversed(entries)]
        if scheme in ("pr", "issue"):
            return paged_lines(await _from_github(workspace, scheme, rest))
        if scheme == "obs" and (text := workspace.observations.get(self.path)) is not None:
            return paged_lines(text)
        if scheme != "snapshot":
            raise ToolError(f"there is no {self.path[:80]}; copy the handle exactly")
        prefix, _, path = rest.partition("/")
        files = await workspace.agent.files_of(find_snapshot(workspace.agent, prefix))
        if path and path not in files:
            raise ToolError(f"that snapshot has no {path}; it has {', '.join(files)[:500]}")
        return self._lines(files[path][0]) if path else [f"{name}\n" for name in files]

    def _lines(self, content: bytes) -> list[str]:
        if b"\0" in content:
            raise ToolError(f"{self.path} is binary ({len(content)} bytes); use bash to look at it")
        return lines_of(content)


async def _from_github(workspace: Workspace, kind: str, number: str) -> str:
    if (github := workspace.agent.run.github) is None:
        raise ToolError("the task names no `repository`")
    if not regex.fullmatch("[0-9]{1,9}", number):
        raise ToolError(f"write {kind}://NUMBER")
    try:
        return await github.read(kind, int(number))
    except Unavailable as problem:
        raise ToolError(str(problem)) from None


class Grep(Tool):
    """Find the lines that match a regular expression, in the files that match `glob`. It shows 200."""

    pattern: Annotated[str, Field(max_length=1000)]
    glob: Glob = "**"

    async def run(self, workspace: Workspace) -> Output:
        try:
            files: list[str] = []
            output = await to_thread.run_sync(lambda: _listed(workspace, self._lines(workspace, files)))
            return replace(output, files=tuple(files[:_FILES_FOLLOWED]))
        except regex.error as problem:
            raise ToolError(f"the pattern is not a regular expression: {problem}") from None
        except TimeoutError:
            raise ToolError(f"the search took over {_SEARCH_SECONDS} s; use a simpler pattern or fewer files") from None

    def _lines(self, workspace: Workspace, files: list[str]) -> Iterator[str]:
        """Yield the matching lines, and add the names of their files to `files`."""
        # Compiling unrolls counted repeats, so nested ones would eat the host's memory.
        repeats = 1
        for count in regex.findall(r"\{\s*(\d+)", self.pattern):
            repeats *= max(int(count), 1)
        if repeats > 100_000:
            raise ToolError("the pattern's counted repeats are too large; use + or *")
        pattern, deadline = regex.compile(self.pattern), time.monotonic() + _SEARCH_SECONDS
        for name in _names(workspace, self.glob):
            try:
                content = workspace.read(name)[0]
            except (RefusedFile, ToolError):
                continue
            if b"\0" in content:
                continue
            lines, title = lines_of(content), f"{name}\n"
            for index, line in enumerate(line.rstrip("\r\n") for line in lines):
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                if pattern.search(line, timeout=left, concurrent=True):
                    if title:
                        files.append(name)
                    yield f"{title}{self.label(workspace, name, lines, index)}{line[:300]}"
                    title = ""

    def label(self, workspace: Workspace, path: str, lines: Sequence[str], index: int) -> str:
        """Return the prefix for a matching line. Hashline overrides this to show its anchors."""
        return f"{index + 1}:"


class FindFiles(Tool):
    """List the files that match a glob, such as `src/**/*.py`."""

    pattern: Glob

    async def run(self, workspace: Workspace) -> Output:
        return await to_thread.run_sync(lambda: _listed(workspace, _names(workspace, self.pattern)))


def fits(pattern: str, name: str) -> bool:
    """Match a glob as an agent means it. As in git, one with no folder, such as *.py, holds in every one."""
    pattern = pattern.removeprefix("./").rstrip("/")
    return pattern in ("", ".") or matches(pattern if "/" in pattern else f"**/{pattern}", name)


def _names(workspace: Workspace, pattern: str) -> Iterator[str]:
    made = workspace.selection.made_by_setup
    names = (name for name, _ in walk(workspace.path, NOT_SOURCE) if is_plain(name) and not lies_in(name, made))
    return (name for name in names if fits(pattern, name))


def _listed(workspace: Workspace, found: Iterator[str]) -> Output:
    matched = [line.encode(errors="replace").decode() for line in islice(found, _MATCHES_KEPT)]
    text = "\n".join(matched[:MAX_MATCHES])
    if len(matched) > MAX_MATCHES:
        rest = workspace.observations.put("\n".join(matched[MAX_MATCHES:]))
        text += f"\n[only the first {MAX_MATCHES} are shown; read {rest} for the next {len(matched) - MAX_MATCHES:,}]"
    return Output(text or "Nothing matches.")
