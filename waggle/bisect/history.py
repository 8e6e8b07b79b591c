"""Reads a history as lines of commits, in which each is the first parent of the next."""

from pathlib import Path

from msgspec import Struct

from waggle.errors import BadInput
from waggle.git import ask, git

MOST_COMMITS = 100_000
_LONGEST_SUBJECT = 200


class Commit(Struct, frozen=True):
    hash: str
    parents: tuple[str, ...]
    date: str
    subject: str

    @property
    def short(self) -> str:
        return self.hash[:9]


def commit_at(name: str, root: Path) -> Commit:
    return _listed(root, "--max-count=1", name)[0]


def main_line(old: str, new: str, root: Path) -> list[Commit]:
    """Return the first parents of `new` that `old` lacks, the oldest first, after the commit that they start from.

    That is `old` itself, unless it lies on a branch.
    """
    if not (line := _listed(root, "--first-parent", f"--max-count={MOST_COMMITS + 1}", new, f"^{old}")):
        raise BadInput("the range holds no commit; write OLD..NEW, with the older one first.")
    if len(line) > MOST_COMMITS:
        raise BadInput(f"the range has over {MOST_COMMITS:,} commits; start from a later one.")
    if not line[0].parents:
        is_shallow = ask("rev-parse", "--is-shallow-repository", cwd=root) == "true"
        cure = "run `git fetch --unshallow`" if is_shallow else "name an earlier commit of the same history"
        raise BadInput(f"the first parents of the newer commit never reach the older one's history here; {cure}.")
    return [commit_at(line[0].parents[0], root), *line]


def branches_of(merge: Commit, root: Path) -> list[list[Commit]]:
    """Return a line for each branch that the commit merges."""
    lines = [_listed(root, "--first-parent", tip, f"^{merge.parents[0]}") for tip in merge.parents[1:]]
    return [[commit_at(line[0].parents[0], root), *line] for line in lines if line and line[0].parents]


def only_catches_up(commit: Commit, merge: Commit, root: Path) -> bool:
    """Return whether a branch's commit just merges what the line that `merge` is on had already."""
    others = commit.parents[1:]
    return bool(others) and not _listed(root, "--max-count=1", *others, f"^{merge.parents[0]}")


def _listed(root: Path, *arguments: str) -> list[Commit]:
    form = "--encoding=UTF-8", "--format=%H%x00%P%x00%cs%x00%s"
    printed = git("rev-list", "--reverse", *form, *arguments, "--", cwd=root).decode(errors="replace")
    records = (line.split("\0", 3) for line in printed.split("\n") if "\0" in line)
    return [Commit(name, tuple(above.split()), date, text[:_LONGEST_SUBJECT]) for name, above, date, text in records]
