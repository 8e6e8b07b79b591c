"""Implements `waggle compare`, which runs each arm on the same seeds, cases and limits, one run at a time."""

import fcntl
import secrets
import signal
import subprocess
import sys
from pathlib import Path

from evidence_board.disk.run_folder import write_atomically
from tasks.fs.folders import remove
from tasks.sandbox.launcher import kernel
from tasks.spec.load import find_task, load_task
from waggle.compare.design import Parse, fingerprint, flags_of, make_design, read_arms, swarm_preset
from waggle.compare.folder import ComparisonFolder, Design, Trial
from waggle.compare.render import as_page, as_text
from waggle.compare.results import TrialResult, combine_results, read_outcome
from waggle.config.flags import flag_name
from waggle.config.settings import read_settings
from waggle.console import note, show, show_json
from waggle.errors import BadInput
from waggle.runs.create import require_free
from waggle.runs.home import HOME, refuse_links_in, unlinked

COMPARISONS = HOME / "comparisons"
_FOR_THE_PRESET = {"model", "lead_model", "price"}
_FOR_EACH_RUN = ("time", "max_evaluations", "base_url")


def design_from_flags(
    tasks: list[str], arms: list[str], preset: str | None, repeats: int | None, flags: dict[str, object], parse: Parse
) -> Design | None:
    """Build the comparison's design.

    Return None if nothing was given, which means to continue an earlier comparison.
    """
    if not preset and flags.keys() & _FOR_THE_PRESET:
        raise BadInput("--model, --lead-model and --price are for --preset; an arm has them among its own flags.")
    if not (tasks or arms or preset or flags) and repeats is None:
        return None
    settings = read_settings(**{name: value for name, value in flags.items() if name not in _FOR_EACH_RUN})
    named = swarm_preset(settings.model, settings.lead_model, settings.price) if preset else {}
    shared = [f"{flag_name(name)}={value}" for name in _FOR_EACH_RUN for value in _values(flags.get(name))]
    return make_design(tasks, named | read_arms(arms), shared, 10 if repeats is None else repeats, settings, parse)


def _values(flag: object) -> list[object]:
    """Return the values of a flag, which may be absent or repeated."""
    if isinstance(flag, list | tuple):
        return list(flag)
    return [flag] if flag else []


def compare(design: Design | None, out: Path | None, json: bool) -> int:
    """Run a comparison and print its results. Without a design, continue the one in `out`."""
    comparison = ComparisonFolder((out or COMPARISONS / secrets.token_hex(4)).absolute())
    if design and comparison.file.exists():
        raise BadInput(f"{out} already holds a comparison; `waggle compare --out {out}` alone goes on with it.")
    if design:
        require_free(comparison.path)
        comparison.begin(design)
    elif not comparison.file.exists():
        raise BadInput("name a task and two arms, or with --out the folder of a comparison to go on with.")
    refuse_links_in(unlinked(comparison.path))
    design = comparison.design()
    trials = list(comparison.trials(design))
    outcomes = list(map(read_outcome, trials))
    try:
        _run_remaining_trials(comparison, design, trials, outcomes)
    except KeyboardInterrupt:
        note(f"Interrupted. To go on: waggle compare --out {comparison.path}")
    results = combine_results(design, outcomes)
    write_atomically(comparison.page, as_page(results).encode())
    if json:
        show_json(results)
    else:
        show(f"{as_text(results)}\n\nPage: {comparison.page}")
    return 0 if results.complete else 130


def _run_remaining_trials(
    comparison: ComparisonFolder, design: Design, trials: list[Trial], outcomes: list[TrialResult | None]
) -> None:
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
            outcomes[index] = outcome
            failed = ", failed" if outcome.failure else ""
            name = f"{trial.task}, {trial.arm}, run {trial.repeat}"
            note(f"{index + 1} of {len(trials)}: {name}: {outcome.gain:+.2%}{failed}")


def _run(comparison: ComparisonFolder, design: Design, trial: Trial) -> None:
    folder = trial.folder
    if folder.log_file.exists() and folder.log_file.stat().st_size:
        arguments = ["resume", str(folder.path)]
    else:
        remove(folder.path)  # It holds no event.
        arguments = ["run", design.tasks[trial.task], *flags_of(design, trial.arm), "--out", str(folder.path)]
        arguments += ["--seed", str(design.seed + trial.repeat), "--secret", str(comparison.secret_of(trial))]
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "waggle", *arguments, "--no-web"],
        cwd=design.cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL),
    ) as process:
        try:
            stderr = process.communicate()[1].decode(errors="replace")
        except KeyboardInterrupt:
            # Kill the run. An orderly stop would use up its sealed cases, and once resumed it would draw different
            # ones from those of the other arms.
            process.kill()
            raise
    if process.returncode and not read_outcome(trial):
        reason = stderr.rpartition("waggle: ")[2].strip()[-1000:] if process.returncode > 0 else "it was killed"
        write_atomically(trial.refusal, (reason or f"it exited with status {process.returncode}").encode())
