"""Checks the task and this machine before a run starts, so that nothing is started or written in vain."""

from pathlib import Path

import anyio

from evidence_board.events import Plan
from tasks.sandbox.base import NO_SANDBOX, Sandbox
from tasks.sandbox.environment import refuse_exposure
from tasks.sandbox.registry import find_sandbox
from tasks.spec.load import BUNDLED, Task
from verifier.api import cases_of
from waggle.config.models import require_keys, warn_of_small_windows
from waggle.config.settings import Settings
from waggle.console import warn
from waggle.errors import BadInput
from waggle.launch import nats_binary
from worker.agents.registry import find_kind


def check_task(task: Task, folder: Path, run_folder: Path | None = None, local_plan: Plan | None = None) -> None:
    """Refuse a task whose commands could read a secret. Give `local_plan` if the agents will run on this machine."""
    cases_of(task, b"", "dev")
    # The bundled judges' code is public, and lies beside the interpreter's packages. Their cases are neither.
    hidden = {}
    if not folder.resolve().is_relative_to(BUNDLED):
        hidden["the judge"] = folder / "judge"
    if run_folder:
        hidden["the run folder"] = run_folder
    refuse_exposure(task.spec.run, hidden)
    if local_plan:
        find_kind(local_plan.agents.name).check_machine(local_plan, task.spec.run, folder, hidden)
    for part in (folder / "workspace", folder / "judge"):
        if run_folder and ".waggle" not in run_folder.parts and run_folder.resolve().is_relative_to(part.resolve()):
            raise BadInput(f"{run_folder} lies inside {part}, and would become part of it; choose another --out.")


def check_machine_and_find_server(plan: Plan, settings: Settings) -> Path:
    """Check that this machine can run the whole swarm, and return the nats-server program.

    A run with `--nats` skips this, because there the hosts provide the API keys and the sandbox.
    """
    require_keys(plan.models)
    warn_of_small_windows(plan.models)
    choose_sandbox(settings.model_copy(update={"sandbox": plan.sandbox}), untrusted=plan.is_untrusted)
    return nats_binary.find_or_fetch(settings.nats_server)


def choose_sandbox(settings: Settings, untrusted: bool) -> Sandbox:
    """Return the sandbox to use. Untrusted code runs without one only if the user has asked for that."""
    if settings.sandbox == "none":
        warn("--sandbox none: commands run with all of your rights, and a cheat could reach the judge")
        return NO_SANDBOX
    sandbox = anyio.run(find_sandbox, settings.sandbox)
    if not sandbox.confines and untrusted:
        raise BadInput(
            f"this machine offers no sandbox for a model's code, or anyone else's: {sandbox.detail}. Use a machine "
            "that does, or, in a throw-away machine, accept the risk with --sandbox none. Tuners need no sandbox."
        )
    if not sandbox.confines:
        warn(f"this machine offers no sandbox ({sandbox.detail}), so the task's commands run unconfined")
    return sandbox
