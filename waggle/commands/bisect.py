"""Implements `waggle bisect`, and the same search for `waggle optimize --since`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from verifier.api import sharing_build_caches
from waggle.bisect.follow import follow
from waggle.bisect.page import as_page
from waggle.bisect.regression import Regression
from waggle.bisect.result import Bisection
from waggle.bisect.terminal import as_text
from waggle.config.project_flags import ProjectOptions
from waggle.config.settings import Settings
from waggle.console import note, show, show_json
from waggle.errors import BadInput
from waggle.git import find_commit
from waggle.launch import preflight
from waggle.prove.measure import explaining_failures
from waggle.runs.home import HOME, make_home, unlinked
from waggle.scaffold import remembered
from waggle.scaffold.options import checked
from waggle.scaffold.place import locate
from waggle.scaffold.remembered import Named
from waggle.scaffold.variables import hiding_values

_BEFORE_A_RUN = 900.0
"""Seconds, as for `waggle bisect` by default."""


def bisect(
    revisions: str,
    root: Path,
    name: str | None,
    typed: ProjectOptions,
    settings: Settings,
    fresh: bool,
    save: str | None,
    html: Path | None,
    json: bool,
) -> int:
    """Return 3 if the time ran out, and else 0."""
    remembered.check_name(save)
    named = remembered.choose_one(remembered.in_folder(root), typed, name, f"waggle bisect {revisions} --name")
    page = html or unlinked(root / HOME / "bisect.html")
    if html:
        html.touch()
    with hiding_values(typed.env, root) as mask:
        result, used = _search(revisions, root, named, settings, settings.time, fresh)
        result = mask.prose(result)
    if json:
        show_json(result)
    else:
        show(as_text(result))
    if not html:
        make_home(root / HOME)
    page.write_text(as_page(result), encoding="utf-8")
    note(f"The page is {page}.")
    if save:
        remembered.save(root, save, typed, used)
    return 0 if result.is_complete else 3


def find_regression(since: str, root: Path, named: Named, settings: Settings) -> Regression | None:
    """Return None if nothing is proved to have been lost."""
    options = named.options
    if options.needs_a_workload:
        raise BadInput("--since needs a benchmark that exists; first have the model write one, with --save NAME.")
    if not find_commit(since, root):
        raise BadInput(f"--since {since} is no commit of this repository; name one, such as a release's tag.")
    with hiding_values(options.env, root) as mask:
        result = mask.prose(_search(since, root, named, settings, _BEFORE_A_RUN, fresh=False)[0])
    note(f"{as_text(result)}\n")
    if (regression := Regression(result, locate(root).top, may_widen=not options.edit)).lost > 0:
        return regression
    if not result.is_complete:
        raise BadInput("the time ran out before any loss was proved; the same command goes on.")
    show(f"Nothing is proved to have been lost since {since}, so no run was started. Without --since, one is.")
    return None


def _search(
    revisions: str, root: Path, named: Named, settings: Settings, seconds: float, fresh: bool
) -> tuple[Bisection, ProjectOptions]:
    sandbox = preflight.choose_sandbox(settings, untrusted=True)
    with sharing_build_caches(), explaining_failures(root), _saying_how_to_go_on():
        return follow(revisions, root, named._replace(options=checked(named.options)), seconds, sandbox, fresh)


@contextmanager
def _saying_how_to_go_on() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        note("What was measured is kept, and the same command goes on from there.")
        raise
