"""Runs a task's commands for one job: the candidate's in the sandbox, the judge's outside it."""

import errno
import os
import tempfile
import weakref
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TypeVar

from anyio import to_thread

from evidence_board.events import Failure, Progressed
from tasks import room
from tasks.devices import holding
from tasks.editable import check_blocks, check_snapshot
from tasks.errors import RefusedFile
from tasks.files import Files, copy_folder, is_small, read_regular, remove, scratch, write_files
from tasks.sandbox.client import SandboxError, Sandboxes, describe_failure, tail
from tasks.sandbox.messages import Exit, Launch
from tasks.trees import Changes, Tree, Trees
from verifier.bench import Bench
from verifier.cases import Case, Split, deal, files_of
from verifier.children import Children
from verifier.faults import Invalid, StoodStill, Unjudged
from verifier.judgement import Judgement, read_judgement
from verifier.product import Product, difference, inspect

T = TypeVar("T")

BUILD_MEMORY = 8 * 2**30
JUDGE_ATTEMPTS = 3


class _FailedAfterAPause(Invalid):
    pass


class Runner:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.noisy = bench.spec.metric.source != "judge" or bool(bench.spec.metric.noisy)
        """Whether the load of the machine could change a score."""
        self.keeps_to_blocks = True
        self.seals = 0
        """How often the run has been sealed before."""
        self.children: Children | None = None
        self.report: Callable[[Progressed], None] = lambda progress: None
        """Is told how far a long measurement has come, after each pair of runs."""
        self.seconds: defaultdict[str, list[float]] = defaultdict(list)
        """Of each run of the task's commands, by the command's key."""

    @property
    def busy_seconds(self) -> float:
        """Those of the task's command and its judge so far, without the waits for other jobs' turns."""
        return sum(sum(self.seconds.get(step, ())) for step in ("command", "judge"))

    def cases(self, split: Split) -> list[Case]:
        return deal(self.bench.task, self.bench.secret, split, self.seals)

    async def build(self, snapshot: Files, touching: str | None = None) -> Changes:
        """What these editable files, and building them, change in the workspace. It lasts while it is referred to."""
        task, run = self.bench.task, self.bench.spec.run
        try:
            check_snapshot(snapshot, task.spec.editable)
            if task.spec.evolve_blocks and self.keeps_to_blocks:
                check_blocks(snapshot, task.baseline)
        except RefusedFile as problem:
            raise Invalid("snapshot", str(problem)) from None
        in_place = await self.bench.once("setup", self._set_up)
        edited = {path: file for path, file in snapshot.items() if file != in_place.get(path) or path == touching}
        changes = Changes(tuple(task.baseline.keys() - snapshot.keys()), edited)
        if not run.build:
            return changes
        with scratch(self.bench.folder) as folder:
            async with self._workspace(changes) as tree:
                await self._confined("build", run.build, tree.path, folder, "build")
                kept = Path(tempfile.mkdtemp(dir=self.bench.folder))
                built = await to_thread.run_sync(tree.save, kept)
        weakref.finalize(built, remove, kept)
        return built

    async def check(self, built: Changes) -> None:
        """A test may have a time limit of its own, so one that failed after a pause is run again, with none."""
        if command := self.bench.spec.run.check:
            try:
                await self._check(command, built, alone=False)
            except _FailedAfterAPause:
                await self._check(command, built, alone=True)

    async def _check(self, command: str, built: Changes, alone: bool) -> None:
        with scratch(self.bench.folder) as folder:
            async with self._workspace(built) as tree:
                await self._confined("check", command, tree.path, folder, "check", alone=alone)

    async def produce(self, built: Changes, case: Case | None, folder: Path) -> Product:
        """Run the command on a case, or on no input, in a fresh copy of the built workspace and of that input."""
        given, output, stdout = folder / "input", folder / "output", folder / "command.out"
        if case:
            await _on_paths(copy_folder, await self.input_of(case), given)
        given.mkdir(exist_ok=True)
        output.mkdir()
        async with self._workspace(built) as tree:
            end = await self._confined("command", self.bench.spec.run.command, tree.path, folder, None, given, output)
        if self.bench.spec.judge.same_output:
            # These differ from run to run, and a command may well print the name of a file.
            printed = stdout.read_bytes().replace(os.fsencode(folder), b"JOB")
            stdout.write_bytes(printed.replace(os.fsencode(tree.path), b"WORKSPACE"))
        try:
            product = Product(output, stdout, end, await _on_paths(inspect, output, stdout))
        except RefusedFile as problem:
            raise Invalid("output", f"in its output, {problem}") from None
        if self.children and case:
            self.seconds["command"][-1] += await self.children.run(case, output)
        return product

    async def judge(self, case: Case, product: Product, baseline: Product, attempts: int = JUDGE_ATTEMPTS) -> Judgement:
        spec = self.bench.spec
        if spec.judge.command is None:
            if product.digest != baseline.digest:
                raise Invalid(
                    "rejected", f"it does not print and write what the baseline does: {difference(product, baseline)}"
                )
            return Judgement()
        paths = {
            "WAGGLE_INPUT": await self.input_of(case),
            "WAGGLE_OUTPUT": product.output,
            "WAGGLE_STDOUT": product.stdout,
            "WAGGLE_BASELINE_OUTPUT": baseline.output,
        }
        gives_score = spec.metric.source == "judge"
        for attempts_left in reversed(range(attempts)):
            output = ""
            try:
                printed, output = await self._trusted(
                    "the judge", spec.judge.command, case, paths, self.noisy and gives_score
                )
                return read_judgement(printed, gives_score)
            except Unjudged as problem:
                if not attempts_left:
                    raise Unjudged(f"{problem}{output}") from None
        raise AssertionError

    async def input_of(self, case: Case) -> Path:
        """The original, which no candidate can reach."""

        async def make() -> Path:
            folder = Path(tempfile.mkdtemp(dir=self.bench.folder))
            if case.source:
                await to_thread.run_sync(write_files, folder, files_of(self.bench.task, case.source))
            elif command := self.bench.spec.judge.cases:
                await self._trusted("[judge] cases", command, case, {"WAGGLE_INPUT": folder}, alone=False)
            return folder

        return await self.bench.once(("input", case), make)

    async def _set_up(self) -> Files:
        """Returns the baseline's files that `setup` has left as they were."""
        bench, folder = self.bench, Path(tempfile.mkdtemp(dir=self.bench.folder))
        work, intact = folder / "workspace", dict[str, tuple[bytes, bool]]()
        await to_thread.run_sync(write_files, work, bench.task.workspace)
        if command := bench.spec.run.setup:
            try:
                await self._confined("setup", command, work, folder, "build")
            except Invalid as problem:
                raise Unjudged(str(problem)) from None
        for path, file in bench.task.baseline.items():
            with suppress(RefusedFile):
                intact |= {path: file} if read_regular(work / path, path, len(file[0])) == file else {}
        bench.trees = Trees(work, bench.folder)
        return intact

    @asynccontextmanager
    async def _workspace(self, changes: Changes) -> AsyncIterator[Tree]:
        assert self.bench.trees
        try:
            async with self.bench.trees.use(changes) as tree:
                try:
                    yield tree
                except SandboxError:
                    tree.discard()  # The command's processes may have outlived their launcher.
                    raise
        except RefusedFile as problem:
            raise Invalid("build", f"after the build, {problem}") from None

    async def _launch(self, launchers: Sandboxes, launch: Launch) -> Exit:
        end = await launchers.run(launch)
        # Now, before anything is cleared away. A command may not notice that its writes failed.
        if room.is_full():
            raise OSError(errno.ENOSPC, f"the disk of {self.bench.folder} is full")
        return end

    async def _confined(
        self,
        key: str,
        command: str,
        work: Path,
        folder: Path,
        failure: Failure | None,
        *case_folders: Path,
        alone: bool = False,
    ) -> Exit:
        """Run one of the commands of [run]. With a case's input and output folders, it is the measured one."""
        run, environment, home = self.bench.spec.run, self.bench.for_candidates, folder / f"{key}-home"
        home.mkdir()
        folders = dict(zip(("WAGGLE_INPUT", "WAGGLE_OUTPUT"), case_folders, strict=False))
        measured = bool(case_folders)
        launch = Launch(
            command,
            str(work),
            environment.variables(work, home, **folders),
            stdout=str(folder / f"{key}.out"),
            stderr=str(folder / f"{key}.err"),
            timeout=run.timeout if measured else run.build_timeout,
            memory=run.memory if measured else max(run.memory, BUILD_MEMORY),
            confinement=environment.confinement(
                [work, home, *case_folders[1:], *map(Path, run.devices)], case_folders[:1]
            ),
            alone=alone or (measured and self.noisy),
            count_cpu=measured and self.bench.spec.metric.source == "cpu_time",
        )
        end = await self._launch(self.bench.launchers, launch)
        self.seconds[key].append(end.wall_time)
        if measured and launch.alone and end.was_paused:
            raise StoodStill("the machine stood still during a timed run, as in a suspend")
        if problem := describe_failure(launch, end):
            fault = _FailedAfterAPause if end.was_paused else Invalid
            raise fault(failure or end.limit or "crash", f"[run] {key} {problem}{_output(launch)}")
        return end

    async def _trusted(
        self, name: str, command: str, case: Case, paths: dict[str, Path], alone: bool
    ) -> tuple[str, str]:
        """Returns what it printed, and its output as it is shown with an error."""
        cwd = self.bench.judge_folder
        with scratch(self.bench.folder) as home:
            env = self.bench.for_the_judge.variables(cwd, home, **paths) | case.variables
            timeout = self.bench.spec.judge.timeout
            script = self.bench.for_the_judge.as_script(command)
            out, err = str(home / ".out"), str(home / ".err")
            launch = Launch(command, str(cwd), env, out, err, timeout, alone=alone, script=script)
            launchers = self.bench.judge_launchers if script else self.bench.launchers
            end = await self._launch(launchers, launch)
            self.seconds[name.split()[-1]].append(end.wall_time)
            if problem := describe_failure(launch, end):
                raise Unjudged(f"{name} {problem}{_output(launch)}")
            return tail(launch.stdout, 2**20), _output(launch)


async def _on_paths(work: Callable[[Path, Path], T], one: Path, other: Path) -> T:
    """In a thread, unless waking one would take longer than the work."""
    return work(one, other) if is_small(one) and is_small(other) else await to_thread.run_sync(work, one, other)


def _output(launch: Launch) -> str:
    text = "\n".join(filter(None, [tail(launch.stdout, 1500), tail(launch.stderr, 1500)]))
    return f". Its output ends:\n{text}" if text else ""


@asynccontextmanager
async def open_runner(bench: Bench) -> AsyncIterator[Runner]:
    async with holding(bench.spec.run.devices):
        yield Runner(bench)
