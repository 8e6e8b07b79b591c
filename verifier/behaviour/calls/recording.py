"""Records, on the baseline, the calls that the tests, the doctests and the benchmark make to the project."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath

import msgspec
from anyio import to_thread
from msgspec import Struct
from msgspec.structs import replace

from evidence_board.concurrency import map_concurrently
from evidence_board.secrecy.variables import Mask
from tasks.fs.folders import Files
from tasks.fs.kinds import is_the_product
from tasks.fs.places import from_folder
from tasks.profilers.base import HOOKS
from verifier.analysis.watched_run import run_watched
from verifier.behaviour.version import Version
from verifier.execution.cases import Case

VARIABLE = re.compile(r"_w(\d+)_")
"""A script's variables have names that no literal is likely to hold, so that they can be renamed as text."""
_PLACE = re.compile(r"\{(\d+)\}")
_STATEMENT = re.compile(r"del |\{0\}\S* \S*(?<![=!<>])= ")
_OF_TESTS = {"calls_a_place": 150, "items": 200, "characters": 20_000, "keeps_queries": False}
"""One line of a parametrized test may make hundreds of different calls."""
_OF_A_BENCHMARK = _OF_TESTS | {"calls_a_place": 6, "items": 40, "characters": 3000}
_OF_A_PROGRAM = _OF_TESTS | {"items": 5000, "characters": 60_000, "keeps_queries": True}
"""Its author may have chosen the sizes and the order with care."""
_FOR_DOCTESTS = 8.0
_SECONDS = 30.0
"""For the benchmark, or a program. What has been recorded by then is kept."""
_SLOWDOWN = 3
"""The tests get this many times their usual time, on top of that."""
_ONCE = {"WAGGLE_ROUNDS": "1", "WAGGLE_ITERATIONS": "1"}
"""A benchmark's repeats make the same calls."""
_MOST_CASES = 4
_WRONG_TYPE = ("TypeError", "AttributeError")


class Step(Struct, frozen=True):
    """One call. Its result is the variable of its number."""

    number: int
    function: str
    form: str
    arguments: tuple[str, ...]
    parameters: tuple[str, ...]
    types: tuple[tuple[str, ...], ...]
    modules: tuple[str, ...]

    @property
    def code(self) -> str:
        return _PLACE.sub(lambda place: self.arguments[int(place[1])], self.form)

    @property
    def is_a_statement(self) -> bool:
        return _STATEMENT.match(self.form) is not None

    @property
    def line(self) -> str:
        """Return the code as an earlier line of a script, which keeps its result for later ones."""
        return self.code if self.is_a_statement else f"_w{self.number}_ = {self.code}"

    def with_argument(self, place: int, source: str) -> "Step":
        return replace(self, arguments=(*self.arguments[:place], source, *self.arguments[place + 1 :]))


class Call(Struct, frozen=True):
    """The last step is the call, and the others make its objects."""

    steps: tuple[Step, ...]
    raised: str = ""
    returned: str = ""
    """The class of the result, if that is an object of the project's."""
    changes: bool = False
    """It seems to change the object that it takes."""
    excuse: str = ""
    """Why a difference on this call would refuse nothing."""

    @property
    def function(self) -> str:
        return self.steps[-1].function

    @property
    def size(self) -> int:
        return sum(len(source) for step in self.steps for source in step.arguments)

    def numbered_from(self, first: int) -> "Call":
        numbers = {str(step.number): first + at for at, step in enumerate(self.steps)}
        rename = partial(VARIABLE.sub, lambda found: f"_w{numbers.get(found[1], found[1])}_")
        steps = (
            replace(step, number=first + at, arguments=tuple(map(rename, step.arguments)))
            for at, step in enumerate(self.steps)
        )
        return replace(self, steps=tuple(steps))


class Parameter(Struct, frozen=True):
    annotation: str = ""
    default: str = ""
    is_optional: bool = False


class _Note(Struct):
    """A line of the recorder's: a call, a function's signature, a class's methods, or an enumeration's members."""

    steps: tuple[Step, ...] = ()
    raised: str = ""
    returned: str = ""
    changes: bool = False
    function: str = ""
    file: str = ""
    parameters: dict[str, Parameter] = {}
    owner: str = ""
    methods: tuple[str, ...] = ()
    bases: tuple[str, ...] = ()
    members: tuple[str, ...] = ()


class Recording:
    def __init__(self, logs: Iterable[str]) -> None:
        self.calls: list[Call] = []
        self.files: dict[str, str] = {}
        """The file of each function."""
        self.signatures: dict[str, dict[str, Parameter]] = {}
        self.methods: dict[str, tuple[str, ...]] = {}
        """For each class, its public methods that need no argument."""
        self.bases: dict[str, tuple[str, ...]] = {}
        """For the bare name of each class, its own and those of its bases."""
        self.members: dict[str, tuple[str, ...]] = {}
        """For each member of an enumeration, all of them."""
        self.types: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        """For each function and parameter, the types that it has taken, each after its depth in the value."""
        for note in _notes_in(logs):
            if note.steps and note.raised not in _WRONG_TYPE:
                self.calls.append(Call(note.steps, note.raised, note.returned, note.changes).numbered_from(0))
            elif note.function:
                self.files[note.function], self.signatures[note.function] = note.file, note.parameters
            elif note.members:
                self.members |= dict.fromkeys(note.members, note.members)
            elif note.owner:
                self.methods[note.owner] = note.methods
                self.bases[note.owner.rpartition(".")[2]] = note.bases
        self.calls = list(dict.fromkeys(self.calls))
        for step in (step for call in self.calls for step in call.steps):
            for parameter, types in zip(step.parameters, step.types, strict=True):
                self.types[step.function, parameter].update(types)

    def has_seen_the_types_of(self, step: Step) -> bool:
        seen = (self.types.get((step.function, parameter), set()) for parameter in step.parameters)
        return all(known.issuperset(types) for known, types in zip(seen, step.types, strict=True))


def own_modules(files: Files, project: str = "") -> list[str]:
    return [name for name in files if name.endswith(".py") and is_the_product(name, project)]


def module_of(name: str, files: Files, project: str = "") -> str:
    """Return the name by which the file is imported."""
    path = top = PurePosixPath(name).with_suffix("")
    while top.parent.name and str(top.parent / "__init__.py") in files:
        top = top.parent
    root = project if path.is_relative_to(project) else ""
    parts = path.relative_to(root if top == path and top.parent.name != "src" else top.parent).parts
    return ".".join(parts).removeprefix("src.").removesuffix(".__init__")


async def record(old: Version, changed: Collection[str] = ()) -> Recording:
    """Only the dev cases are run, so that no witness is made from a held-out one."""
    context, run = old.context, old.context.prepared.spec.run
    cases = context.cases("dev")[: None if context.prepared.spec.judge.benchmarks else _MOST_CASES]
    sources = [partial(_run, old, run.command, _OF_A_BENCHMARK, _SECONDS, case) for case in cases]
    if examples := _with_examples(old, changed):
        sources.insert(
            0, partial(_run, old, f"python -m waggle_behaviour.doctests {examples}", _OF_TESTS, _FOR_DOCTESTS)
        )
    if run.check:
        seconds = min(_SECONDS + _SLOWDOWN * context.prepared.check_seconds, run.build_timeout)
        sources.insert(0, partial(_run, old, run.check, _OF_TESTS, seconds))
    return await to_thread.run_sync(Recording, await map_concurrently(lambda source: source(), sources, 2))


async def record_program(old: Version, program: str) -> Recording:
    log = await _run(old, 'python "$WAGGLE_ANALYSIS/program.py"', _OF_A_PROGRAM, _SECONDS, program=program)
    return await to_thread.run_sync(Recording, [log])


async def _run(
    old: Version, command: str, limits: dict[str, int], seconds: float, case: Case | None = None, program: str = ""
) -> str:
    hook = f'export WAGGLE_HOOK=calls PYTHONHASHSEED=0 PYTHONPATH="{HOOKS}:$PYTHONPATH"'
    given = {"wanted.json": json.dumps({"files": own_modules(old.files, old.project), **limits}), "program.py": program}
    ran = await run_watched(old.context, old.built, case, f"{hook}\n{command}", _ONCE, seconds, given=given)
    mask = await to_thread.run_sync(Mask, old.context.prepared.spec.run.variables, old.files)
    return await to_thread.run_sync(_without_secrets, ran.files.get("calls", ""), mask)


def _without_secrets(log: str, mask: Mask) -> str:
    """Leave out each call that takes a variable's value. Once it was varied, no mask would know it in a witness."""
    unescaped = {line: line.replace("\\\\", "\\").replace('\\"', '"') for line in log.splitlines()}
    return "\n".join(line for line, plain in unescaped.items() if mask.text(plain) == plain)


def _with_examples(old: Version, changed: Collection[str]) -> str:
    """Return the modules and pages that have doctests, as arguments. The changed and the editable ones come first."""
    pages = [name for name in old.files if name.endswith((".md", ".rst"))]
    names = [name for name in (*own_modules(old.files, old.project), *pages) if b">>> " in old.files[name][0]]
    names.sort(key=lambda name: (name not in changed, name not in old.context.prepared.task.baseline))
    project, start = old.project, old.context.prepared.spec.run.folder
    return shlex.join(
        module_of(name, old.files, project) if name.endswith(".py") else from_folder(start, name)
        for name in names[:1000]
    )


def _notes_in(logs: Iterable[str]) -> Iterator[_Note]:
    decoder = msgspec.json.Decoder(_Note)
    for line in (line for log in logs for line in log.splitlines()):
        with suppress(msgspec.DecodeError):  # A process may have been killed in the middle of one.
            note = decoder.decode(line)
            if all(map(_is_whole, note.steps)):
                yield note


def _is_whole(step: Step) -> bool:
    places = map(int, _PLACE.findall(step.form))
    return max(places, default=-1) < len(step.arguments) == len(step.parameters) == len(step.types)
