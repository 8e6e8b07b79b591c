"""Converts another tool's task into a Waggle task.

Its evaluator is kept apart from the candidate, if trial runs show that it can be.
"""

import json
import math
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from tasks.fs.editable import BLOCK_START
from tasks.fs.folders import Files, read_folder, scratch, write_files
from tasks.fs.stand_ins import without_links
from tasks.spec.task_toml import Judge, Metric, Run
from waggle.errors import BadInput
from waggle.scaffold.draft import Draft, changed, name_for, refusing_bad_keys
from waggle.scaffold.other_tools.foreign_task import ForeignTask
from waggle.scaffold.other_tools.zero_score import scores_failure_as_zero
from waggle.scaffold.sources import read_sources, some_of

PACKAGE = "waggle_bridge"
_STEP = f"python -m {PACKAGE}"
# Earlier results would give the answer away, and the rest is for people.
_NOT_NEEDED = re.compile(r"(^|/)(best_program|openevolve_output/|results/)|\.(png|gif|jpg|pdf|ipynb|md)$")
_IMPORT = re.compile(rb"^\s*(?:from|import)\s+(\w+)", re.MULTILINE)
_SETTING = f"set zero_fails to {{}} in {PACKAGE}/settings.json, in both workspace/ and judge/"


class _Unfit(Exception):
    """The evaluator cannot run apart from the candidate. The message says why."""


@refusing_bad_keys()
def draft_bridged(foreign: ForeignTask, root: Path, task: Path, python: str | None) -> Draft:
    """Draft a task that scores candidates with the other tool's own evaluator."""
    notes: list[str] = []
    sources = without_links(read_sources(root, task, notes))
    in_seed = {name for name in sources if foreign.seed and name.startswith(foreign.seed)}
    original = {name: file for name, file in sources.items() if name in in_seed or not _NOT_NEEDED.search(name)}
    own = {name.removeprefix(foreign.seed): sources[name] for name in in_seed} or _with_imports(foreign, original)
    evaluators = {name: file for name, file in original.items() if name not in in_seed and name != foreign.program}
    editable = _editable_in_seed(foreign, own, evaluators) if foreign.seed else [str(foreign.program)]
    fixed = sorted(own.keys() - set(editable)) if foreign.seed else []
    if fixed:
        notes.append(f"Agents cannot change {some_of(fixed)}, which the score may rest on.")
    bridge = _Bridge(foreign, {f"original/{name}": file for name, file in original.items()}, own, python)
    bridge.settings["fixed"] = fixed

    score = bridge.original_score()
    notes.append(f"This is a task of {foreign.tool}. Its own evaluator scores the baseline {score:.7g}.")
    zero_is_a_gain = (score > 0) == (foreign.goal == "minimize")
    code = [content for name, (content, _) in evaluators.items() if name.endswith(".py")]
    if score and (not zero_is_a_gain or any(map(scores_failure_as_zero, code))):
        bridge.settings["zero_fails"] = True
        notes.append(
            "A score of exactly 0 counts as invalid, since that is how such evaluators score a failure."
            + (f" If a program can earn it, {_SETTING.format('false')}." if zero_is_a_gain else "")
        )
    elif score:
        bridge.settings["zero_fails"] = False
        notes.append(f"A score of 0 counts as a gain. If a failure can get it too, {_SETTING.format('true')}.")
    not_carried = list(foreign.not_carried)
    try:
        workspace, judge_files = bridge.apart()
    except _Unfit as reason:
        workspace, judge_files = bridge.together(), bridge.package()
        command, judge = f"{_STEP} evaluate", Judge(command=f"{_STEP} relay", trust="weak")
        notes.append(
            f"Weaker trust: the evaluator cannot be kept apart from the candidate, because {reason}. Both run in "
            "the sandbox, agents can read the evaluator and its data, and a candidate could forge its score."
        )
    else:
        cases = f"{_STEP} record" if bridge.settings["seeded"] else None
        command, judge = f"{_STEP} call", Judge(command=f"{_STEP} judge", cases=cases)
        notes.append("The candidate runs confined, and the evaluator gets only its return values.")
        not_carried.append("time limits on single calls ([run] timeout covers them all)")
    return Draft(
        name=name_for(task),
        description=foreign.description.strip() or f"Improve {some_of(editable)}, so that it scores better.",
        editable=tuple(editable),
        evolve_blocks=any(BLOCK_START in own[name][0] for name in editable),
        metric=Metric.model_validate({"name": "score", "goal": foreign.goal}),
        run=Run(command=command, timeout=foreign.timeout, python=python),
        judge=changed(judge, python=python, timeout=foreign.timeout),
        workspace=workspace,
        judge_files=judge_files,
        notes=(*notes, f"Not carried over: {'; '.join(not_carried)}."),
    ).checked()


def _editable_in_seed(foreign: ForeignTask, seed: Files, evaluators: Files) -> list[str]:
    """Return the program and the modules that it imports, less those of which the evaluator has its own copy."""
    program = foreign.program if foreign.program in seed else None
    names = _with_imports(foreign, seed) if program and program.endswith(".py") else seed
    copied = {Path(name).name for name in evaluators} - {"__init__.py"}
    return sorted(name for name in names if name == program or Path(name).name not in copied) or sorted(seed)


def _with_imports(foreign: ForeignTask, files: Files) -> Files:
    """Return the program and the modules beside it that it imports."""
    names = [str(foreign.program)]
    if names[0] not in files:
        raise BadInput(f"git ignores {names[0]}; take it out of .gitignore.")
    for name in names:
        for module in map(bytes.decode, _IMPORT.findall(files[name][0])):
            found = [path for path in files if path == f"{module}.py" or path.startswith(f"{module}/")]
            names += [path for path in found if path not in names and path != foreign.evaluator]
    return {name: files[name] for name in names}


class _Bridge:
    """Tries the bridge's steps on the baseline. They run unconfined, since the user has named the folder."""

    def __init__(self, foreign: ForeignTask, original: Files, own: Files, python: str | None) -> None:
        self._foreign = foreign
        self._original = original
        self._own = own
        self._python = python or sys.executable
        self.settings: dict[str, Any] = {
            "tool": foreign.tool,
            "evaluator": foreign.evaluator,
            "program": foreign.program,
            "baseline": f"{foreign.seed}{foreign.program}",
            "seed": foreign.seed,
            "seeded": True,
            **foreign.settings,
        }

    def package(self, calls: bytes | None = None) -> Files:
        """Return the files of the bridge's package, with its settings and any recorded calls."""
        files = {**read_folder(Path(__file__).with_name("bridge"), 2**20)}
        files["settings.json"] = json.dumps(self.settings, indent=2, default=str).encode(), False
        if calls:
            files["calls.json"] = calls, False
        return {f"{PACKAGE}/{name}": file for name, file in files.items()}

    def together(self) -> Files:
        """Return a workspace that holds both the evaluator and the candidate."""
        seed = f"original/{self._foreign.seed or self._foreign.program}"
        evaluator = {name: file for name, file in self._original.items() if not name.startswith(seed)}
        return {**evaluator, **self._own, **self.package()}

    def original_score(self) -> float:
        """Return the score that the other tool's evaluator gives the baseline."""
        try:
            with scratch() as folder:
                write_files(folder / "workspace", self.together())
                return self._score(self._step(folder, "workspace", "evaluate"))
        except _Unfit as problem:
            raise BadInput(
                f"the baseline gets no score from {self._foreign.evaluator}: {problem}\nIf a package is missing, "
                "install it in a virtual environment, and name that with --python ENV/bin/python."
            ) from None

    def apart(self) -> tuple[Files, Files]:
        """Return a workspace and a judge that keep the evaluator apart from the candidate, or raise `_Unfit`."""
        if not str(self._foreign.program).endswith(".py"):
            raise _Unfit("the program is not one Python module")
        with scratch() as folder:
            write_files(folder / "judge", {**self._original, **self.package()})
            write_files(folder / "workspace", {**self._own, **self.package()})
            calls = self._try_apart(folder)
        self.settings["seeded"] = calls is None
        return {**self._own, **self.package(calls)}, {**self._original, **self.package(calls)}

    def _try_apart(self, folder: Path) -> bytes | None:
        """Check that the evaluator works apart. Return its recorded calls, or None if they depend on the seed."""
        self._score(self._step(folder, "judge", "record", seed=2))
        other_calls = (folder / "input/calls.json").read_bytes()
        recorded = self._step(folder, "judge", "record")
        if not recorded["answers"]:
            raise _Unfit("it calls no function of the program")
        (folder / "output/answers.json").write_text(json.dumps(recorded["answers"]))
        delayed = self._step(folder, "judge", "judge", "delayed", "every_stage")
        scores = [[self._score(each), *(score or 0 for score in each.get("later", ()))] for each in (recorded, delayed)]
        if len(scores[0]) != len(scores[1]) or not all(map(math.isclose, *scores)):
            raise _Unfit("its score depends on time, or on chance of its own")
        if unfit := self._step(folder, "judge", "judge", "nudged", "every_stage").get("unfit"):
            raise _Unfit(unfit[0])
        self._step(folder, "workspace", "call")
        self._score(self._step(folder, "judge", "judge"))
        calls = (folder / "input/calls.json").read_bytes()
        return calls if calls == other_calls else None

    def _score(self, answer: dict[str, Any]) -> float:
        if answer.get("unfit") or not isinstance(answer.get("score"), int | float):
            raise _Unfit(str(next(iter(answer.get("unfit") or []), answer.get("invalid", "it gives no score"))))
        return float(answer["score"])

    def _step(self, folder: Path, side: str, *arguments: str, seed: int = 1) -> dict[str, Any]:
        env = {"PATH": f"{os.path.dirname(self._python)}:{os.environ.get('PATH', os.defpath)}", "LANG": "C.UTF-8"}
        for name, part in {
            "HOME": "home",
            "TMPDIR": "home",
            "WAGGLE_INPUT": "input",
            "WAGGLE_OUTPUT": "output",
        }.items():
            (folder / part).mkdir(exist_ok=True)
            env[name] = str(folder / part)
        try:
            done = subprocess.run(
                [self._python, "-m", PACKAGE, *arguments],
                cwd=folder / side,
                env=env | {"WAGGLE_SEED": str(seed), "PYTHONPATH": str(folder / side)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=self._foreign.timeout,
            )
        except subprocess.TimeoutExpired:
            raise _Unfit(f"it took over {self._foreign.timeout:g} s") from None
        last = (done.stderr if done.returncode else done.stdout).decode(errors="replace").strip().rpartition("\n")[2]
        if done.returncode or not last.startswith("{"):
            raise _Unfit(last[:500] or f"it exited with status {done.returncode}")
        return dict(json.loads(last))
