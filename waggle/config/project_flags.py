"""Declares the flags that describe a project, which `waggle init`, `optimize`, `prove` and `bisect` take."""

from dataclasses import dataclass
from typing import Annotated

from tasks.units import parse_share
from waggle.config.flags import Flag, flag_name
from waggle.errors import BadInput

Text = str | None
Texts = tuple[str, ...]


@dataclass(frozen=True)
class ProjectOptions:
    """What the user said about how to build, test and time the project."""

    edit: Annotated[Texts, Flag("GLOB", "Files that agents may change.", "those where the time goes")] = ()
    command: Annotated[Text, Flag("CMD", "The command to time. Its output must stay the same.")] = None
    call: Annotated[Text, Flag("MODULE:NAME", "Or a Python function. Only its calls are timed.")] = None
    make_input: Annotated[Text, Flag("FILE:NAME", "A Python function that makes a call's input from a seed.")] = None
    suite: Annotated[Text, Flag("CMD", "Or your benchmarks: pytest, asv, go test, cargo bench, a script.")] = None
    times: Annotated[Text, Flag("REGEX", "For a script as --suite: its times, as groups name, time, unit.")] = None
    slow: Annotated[Text, Flag("SENTENCE", "Or what is slow, in words. The model writes a benchmark for it.")] = None
    record: Annotated[bool, Flag("", "For --call: take the inputs from the tests.")] = False
    allow_losses: Annotated[bool, Flag("", "Let a gain hide a slower benchmark.")] = False
    tolerance: Annotated[float | None, Flag("SHARE", "How much numbers may differ, as in 1e-9.")] = None
    absolute_tolerance: Annotated[float | None, Flag("SIZE", "How much more they may differ, near zero.")] = None
    ignore_lines: Annotated[Texts, Flag("REGEX", "Output lines that may vary.")] = ()
    accept: Annotated[Texts, Flag("NAME", "A difference that is meant: a witness, function, class or module.")] = ()
    check: Annotated[Text, Flag("CMD", "The tests that a change must pass, or '' for none.", "the project's")] = None
    inputs: Annotated[Text, Flag("GLOB", "3 or more files or folders, for the dev, hidden and sealed cases.")] = None
    build: Annotated[Text, Flag("CMD", "The build command.", "the usual one for the project")] = None
    setup: Annotated[Text, Flag("CMD", "A command to run once, before any build.", "the build command")] = None
    timeout: Annotated[Text, Flag("TIME", "The limit of one timed run.", "30s, or more for a slow suite")] = None
    python: Annotated[Text, Flag("PATH", "The Python interpreter.", "the project's environment's")] = None
    tool: Annotated[Texts, Flag("PROGRAM", "A program outside /usr that is needed.")] = ()
    readable: Annotated[Texts, Flag("PATH", "A path that commands may read.")] = ()
    env: Annotated[Texts, Flag("NAME[=VALUE]", "A variable for the commands. With no value, your shell's.")] = ()
    goal: Annotated[Text, Flag("time|memory", "What is to get smaller. With memory, time is a limit.", "time")] = None
    max_slowdown: Annotated[
        Text, Flag("SHARE", "The time that a change may lose: a proof's gate, and the limit for --goal memory (10%).")
    ] = None
    max_growth: Annotated[Text, Flag("SHARE", "With --goal memory: exit 1 if the peak is proved to grow by more.")] = (
        None
    )
    min_gain: Annotated[Text, Flag("SHARE", "Exit 1 unless it is proved to save this much.")] = None
    within: Annotated[Text, Flag("SHARE", "A difference within this share counts as none.", "2%")] = None
    benchmark: Annotated[
        Texts, Flag("GLOB", "Files that make up the benchmark, which both sides share.", "those that the command names")
    ] = ()
    allow_changed_output: Annotated[bool, Flag("", "Only report a changed output, and go on.")] = False
    in_place_of: Text = None
    """The command that the workload of `slow` is written to stand in for."""
    remembered: Texts = ()
    """The keys whose values are the project's, and not the user's. They may not widen the sandbox."""

    @property
    def says_what_to_time(self) -> bool:
        return bool(self.command or self.call or self.suite or self.slow)

    @property
    def needs_a_workload(self) -> bool:
        """Return whether a model must write what is timed, or its inputs."""
        return bool(self.slow or (self.call and not (self.make_input or self.record)))

    def refusal_of(self, key: str) -> BadInput:
        return BadInput(
            f"the project's `{key}` reaches beyond the files that git keeps, which a repository may not ask for. If "
            f"you agree to it, give {flag_name(key)} yourself."
        )

    def share(self, key: str) -> float | None:
        try:
            return None if (written := getattr(self, key)) is None else parse_share(written)
        except ValueError as problem:
            raise BadInput(f"{flag_name(key)} is {getattr(self, key)}; {problem}.") from None

    @property
    def is_about_memory(self) -> bool:
        if (goal := (self.goal or "time").strip().lower()) not in ("time", "memory"):
            raise BadInput(f"--goal is {self.goal}; write time or memory.")
        return goal == "memory"
