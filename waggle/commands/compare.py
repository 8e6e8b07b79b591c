"""`waggle compare`: runs each arm on the same seeds, cases and limits, one run at a time."""

import fcntl
import secrets
import signal
import subprocess
import sys
from pathlib import Path

from evidence_board.folder import write_whole
from tasks.files import remove
from tasks.load import find_task, load_task
from tasks.sandbox import kernel
from waggle import runs
from waggle.errors import BadInput
from waggle.experiments.comparison import Comparison, Design, Trial
from waggle.experiments.designing import fingerprint, flags_of
from waggle.experiments.outcomes import Outcome, put_together, read_outcome
from waggle.experiments.showing import as_page, as_text
from waggle.monitor.terminal import note, show, show_json

COMPARISONS = Path(".waggle/comparisons")


def compare(design: Design | None, out: Path | None, json: bool) -> int:
    """Without a design it goes on with the one in `out`."""
    comparison = Comparison((out or COMPARISONS / secrets.token_hex(4)).absolute())
    if design and comparison.file.exists():
        raise BadInput(f"{out} already holds a comparison; `waggle compare --out {out}` alone goes on with it.")
    if design:
        runs.require_free(comparison.path)
        comparison.begin(design)
    elif not comparison.file.exists():
        raise BadInput("name a task and two arms, or with --out the folder of a comparison to go on with.")
    design = comparison.design()
    trials = list(comparison.trials(design))
    outcomes = list(map(read_outcome, trials))
    try:
        _make_the_rest(comparison, design, trials, outcomes)
    except KeyboardInterrupt:
        note(f"Interrupted. To go on: waggle compare --out {comparison.path}")
    results = put_together(design, outcomes)
    write_whole(comparison.page, as_page(results).encode())
    show_json(results) if json else show(f"{as_text(results)}\n\nPage: {comparison.page}")
    return 0 if results.complete else 130


def _make_the_rest(comparison: Comparison, design: Design, trials: list[Trial], outcomes: list[Outcome | None]) -> None:
    with open(comparison.file) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"the comparison in {comparison.path} is still going; wait for it, or end it.") from None
        for index, trial in enumerate(trials):
            if outcomes[index]:
                continue
            if fingerprint(load_task(find_task(design.tasks[trial.task]))) != design.fingerprints[trial.task]:
                raise BadInput(
                    f"the task {trial.task} has changed since the comparison began; undo that, or start anew."
                )
            _run(comparison, design, trial)
            if not (outcome := read_outcome(trial)):
                raise KeyboardInterrupt  # Somebody has stopped this run.
            outcomes[index], failed = outcome, ", failed" * bool(outcome.failure)
            name = f"{trial.task}, {trial.arm}, run {trial.repeat}"
            note(f"{index + 1} of {len(trials)}: {name}: {outcome.gain:+.2%}{failed}")


def _run(comparison: Comparison, design: Design, trial: Trial) -> None:
    folder = trial.folder
    if folder.log_file.exists() and folder.log_file.stat().st_size:
        words = ["resume", str(folder.path)]
    else:
        remove(folder.path)  # It holds no event.
        words = ["run", design.tasks[trial.task], *flags_of(design, trial.arm), "--out", str(folder.path)]
        words += ["--seed", str(design.seed + trial.repeat), "--secret", str(comparison.secret_of(trial))]
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "waggle", *words, "--no-web"],
        cwd=design.cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL),
    ) as process:
        try:
            said = process.communicate()[1].decode(errors="replace")
        except KeyboardInterrupt:
            # Not stopped, which would open its sealed cases: resumed, it would draw others than its rivals.
            process.kill()
            raise
    if process.returncode and not read_outcome(trial):
        reason = said.rpartition("waggle: ")[2].strip()[-1000:] if process.returncode > 0 else "it was killed"
        write_whole(trial.refusal, (reason or f"it exited with status {process.returncode}").encode())
