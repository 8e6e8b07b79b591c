"""Declares the commands and their flags. Each imports its code only when it is called, so that --help is quick."""

import gc
import io
import logging
import os
import platform
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from evidence_board.errors import BoardError, CorruptData, RunLost
from tasks.errors import TaskError
from waggle import __version__
from waggle.config.command_flags import EVERY_SETTING, PROJECT, with_settings
from waggle.config.flags import FOR_EACH_MODEL
from waggle.console import print_error
from waggle.errors import BadInput, RunBroke

if TYPE_CHECKING:
    from waggle.config.settings import Settings

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _flag(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


Text = str | None
TaskName = Annotated[str, typer.Argument(metavar="TASK", help="A task's folder, or the name of a bundled task.")]
_ONLY_FOR_A_SEARCH = ("edit", "slow", "allow_losses")
_OF_A_GATE = ("max_growth", "min_gain", "allow_changed_output")
_ONLY_FOR_A_PROOF = (*_OF_A_GATE, "within", "benchmark")
_NOT_FOR_A_HISTORY = (*_ONLY_FOR_A_SEARCH, *_OF_A_GATE, "max_slowdown", "check", "accept")
_ABOUT_ONE_MODEL = (*FOR_EACH_MODEL, "price")
_REACHES_A_SERVER = with_settings("nats", "nats_creds")
_UNCHANGED = "As for `waggle run`. Default: unchanged."
_MEASURES_FOR = "Measure for this long at most."

RunName = Annotated[
    Text, typer.Argument(metavar="[RUN]", help="A run's folder or id. Default: the latest in .waggle/runs/.")
]
Source = Annotated[
    Path, typer.Option("--from", metavar="PATH", help="Your project. Default: here.", show_default=False)
]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
Branch = Annotated[Text, _flag("NAME", "Make this branch in the repository, with one commit for each idea.")]
Name = Annotated[Text, _flag("NAME", "One of the benchmarks that the project remembers.")]
Save = Annotated[Text, _flag("NAME", "Remember this benchmark and its flags, in pyproject.toml or waggle.toml.")]
At = Annotated[int | None, _flag("SEQ", "Show the run as it was after the event with this number.")]
Inputs = Annotated[Text, _flag("GLOB", 'The cases, for a task whose [judge] inputs = "inputs/*" matches none.')]


def _settings(context: typer.Context) -> "Settings":
    from waggle.config.settings import read_settings

    return read_settings(**context.obj)


def _own_settings(context: typer.Context) -> "Settings":
    from waggle.config.settings import read_own_settings

    return read_own_settings(**context.obj)


def _server(context: typer.Context) -> tuple[str | None, str | None]:
    return context.obj.get("nats"), context.obj.get("nats_creds")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"waggle {__version__}")
        raise typer.Exit


@app.callback()
def waggle(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Set a swarm of agents on code with a measurable goal, and get back an improvement that was proved.

    Try: waggle run circles --time 60s. In a repository: waggle optimize 'python bench.py' --model PROVIDER:NAME
    """
    if platform.system() != "Linux":
        from waggle.docker_commands import require_linux

        require_linux(context.invoked_subcommand, sys.argv[1:])


@app.command(
    cls=with_settings(
        "sandbox",
        PROJECT,
        *_ABOUT_ONE_MODEL,
        "agent_env",
        "agent_readable",
        model="The model that writes the inputs, for --slow, or for --call without --make-input.",
        agent="Have your own Claude Code or Codex write them, in place of --model.",
        budget="The most that this may cost. Default: 5.",
        but=_ONLY_FOR_A_PROOF,
    )
)
def init(
    context: typer.Context,
    task: Annotated[Path, typer.Argument(metavar="TASK", help="The folder to write the task to.")],
    source: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="PATH", help="Your project, or an AlgoTune, OpenEvolve, ShinkaEvolve or CORAL task."
        ),
    ] = None,
) -> None:
    """Create a task from a project, another tool's task or a demo."""
    from waggle.commands.init import init

    raise typer.Exit(init(task, source, context.meta[PROJECT], _settings(context)))


@app.command(cls=with_settings(EVERY_SETTING, PROJECT, but=_ONLY_FOR_A_PROOF))
def optimize(
    context: typer.Context,
    what: Annotated[
        Text,
        typer.Argument(
            metavar="[WHAT]",
            help="A benchmark's name, a command, a suite, a function as MODULE:NAME, or a sentence that says what is "
            "slow. Default: the project's benchmarks.",
        ),
    ] = None,
    source: Source = Path(),
    apply: Annotated[bool, typer.Option("--apply", help="Also apply the patch to your files.")] = False,
    allow_stored_answers: Annotated[
        bool,
        typer.Option(
            "--allow-stored-answers", help="Let --apply go on where no input can be held out, so a stored answer wins."
        ),
    ] = False,
    branch: Branch = None,
    since: Annotated[
        Text, _flag("REVISION", "Find the commits that made it slower since then, and win that back.")
    ] = None,
    save: Save = None,
) -> None:
    """Make a repository faster: init, run and export in a row.

    The task, the run, the patch and its note go under .waggle/, which git ignores.
    """
    from waggle.commands.optimize import optimize

    options, settings = context.meta[PROJECT], _settings(context)
    raise typer.Exit(optimize(what, source, options, apply, branch, settings, allow_stored_answers, since, save))


@app.command(cls=with_settings(EVERY_SETTING, nats="Use this NATS server's hosts and verifiers; start none here."))
def run(
    context: typer.Context,
    task: TaskName,
    out: Annotated[Path | None, _flag("DIR", "The run's folder, new or empty. Default: .waggle/runs/ID.")] = None,
    earlier: Annotated[
        Text, typer.Option("--from", metavar="RUN", help="Start from an earlier run's champion and findings.")
    ] = None,
    inputs: Inputs = None,
    secret: Annotated[Path | None, typer.Option(hidden=True)] = None,
    json: Json = False,
) -> None:
    """Run a swarm of agents on a task.

    Progress goes to standard error, and the summary to standard output.
    """
    from waggle.commands.run import run

    raise typer.Exit(run(task, inputs, out, earlier, secret, _settings(context), json))


@app.command(
    cls=with_settings(
        "nats_creds",
        "bind",
        "port",
        "no_web",
        time="The run's total time, including what it has used. Default: unchanged.",
        grace=_UNCHANGED,
        trim_time=_UNCHANGED,
        worth=_UNCHANGED,
        max_evaluations="The run's total evaluations, including those made. Default: unchanged.",
        target=_UNCHANGED,
        budget="The run's total budget, including what it has spent. Default: unchanged.",
        price="The price of a model that the run has none for.",
        nats="Use this NATS server. Default: the one on which the run crashed.",
    )
)
def resume(
    context: typer.Context,
    run: RunName = None,
    local: Annotated[bool, typer.Option("--local", help="Start a server, a host and a verifier here.")] = False,
    json: Json = False,
) -> None:
    """Continue a run that has finished or crashed."""
    from waggle.commands.resume import resume

    if local and "nats" in context.obj:
        raise BadInput("--local starts a server of its own, so it cannot use --nats; give only one.")
    raise typer.Exit(resume(run, _settings(context), set(context.obj), local, json))


@app.command(cls=with_settings("sandbox"))
def verify(
    context: typer.Context,
    task: TaskName,
    candidate: Annotated[Path | None, _flag("DIR", "A copy of the workspace, to compare with the baseline.")] = None,
    inputs: Inputs = None,
    json: Json = False,
) -> None:
    """Verify a task's baseline, or a candidate, on fresh cases.

    It needs no server. A candidate needs a sandbox, or `--sandbox none`.
    """
    from waggle.commands.verify import verify

    raise typer.Exit(verify(task, candidate, _settings(context), json, inputs))


@app.command()
def export(
    run: RunName = None,
    patch: Annotated[Path | None, _flag("FILE", "A new file for the patch; - prints it. Default: one here.")] = None,
    snapshot: Annotated[
        Text, _flag("ID", "A verified snapshot to export, or `champion` to force the whole champion's export.")
    ] = None,
    branch: Branch = None,
    pull_request: Annotated[
        bool, typer.Option("--pull-request", help="Push that branch, and open its pull request with `gh`.")
    ] = False,
) -> None:
    """Write a run's result as a patch or a branch, with a note."""
    from waggle.commands.export import export

    raise typer.Exit(export(run, patch, snapshot, branch=branch, opens_a_request=pull_request))


@app.command(cls=with_settings("sandbox", PROJECT, time=_MEASURES_FOR, defaults={"time": "2m"}, but=_ONLY_FOR_A_SEARCH))
def prove(
    context: typer.Context,
    revisions: Annotated[
        str,
        typer.Argument(
            metavar="[REVISIONS]",
            help="BASE..HEAD, BASE...HEAD, or BASE to compare it with your files. Default: your uncommitted changes.",
            show_default=False,
        ),
    ] = "HEAD",
    source: Source = Path(),
    name: Name = None,
    gate: Annotated[
        bool, typer.Option("--gate", help="Be a gate against a loss: the project's, or else of 2%.")
    ] = False,
    save: Save = None,
    markdown: Annotated[Path | None, _flag("FILE", "Add the result to this file, as Markdown; - prints it.")] = None,
    json: Json = False,
) -> None:
    """Prove that a change is faster, slower or the same.

    It builds and tests both revisions in the sandbox, and times them in pairs. It needs no key and no server.
    """
    from waggle.commands.prove import Asked, prove

    asked = Asked(revisions, source.expanduser(), name, context.meta[PROJECT], gate)
    settings = _own_settings(context)  # The folder may hold the branch under test.
    raise typer.Exit(prove(asked, settings, save, markdown, json))


@app.command(
    cls=with_settings("sandbox", PROJECT, time=_MEASURES_FOR, defaults={"time": "15m"}, but=_NOT_FOR_A_HISTORY)
)
def bisect(
    context: typer.Context,
    revisions: Annotated[str, typer.Argument(metavar="REVISIONS", help="OLD..NEW, or OLD for all up to HEAD.")],
    source: Source = Path(),
    name: Name = None,
    save: Save = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Forget what was measured for this search before.")] = False,
    html: Annotated[Path | None, _flag("FILE", "Where the page goes. Default: .waggle/bisect.html.")] = None,
    json: Json = False,
) -> None:
    """Find the commits that made a benchmark slower, and prove each one's share.

    It leaves your checkout alone. After an interruption, the same command goes on.
    """
    from waggle.commands.bisect import bisect

    options, settings = context.meta[PROJECT], _own_settings(context)
    raise typer.Exit(bisect(revisions, source.expanduser(), name, options, settings, fresh, save, html, json))


@app.command(cls=with_settings("sandbox", time=_MEASURES_FOR, defaults={"time": "10m"}))
def confirm(context: typer.Context, run: RunName = None, json: Json = False) -> None:
    """Measure the champion's gain further on the sealed cases.

    Use it when the seal had too few pairs to tell whether the gain holds.
    """
    from waggle.commands.confirm import confirm

    raise typer.Exit(confirm(run, _settings(context), json))


@app.command(
    cls=with_settings(
        *_ABOUT_ONE_MODEL,
        model="The reviewers' model.",
        budget="The run's total budget, including the review. Default: unchanged.",
    )
)
def review(context: typer.Context, run: RunName = None, json: Json = False) -> None:
    """Have models advise on whether to ship the patch that the run delivers."""
    from waggle.commands.review import review

    raise typer.Exit(review(run, _settings(context), json))


@app.command(cls=with_settings("sandbox", "nats", "nats_creds"))
def join(
    context: typer.Context,
    run: RunName = None,
    group: Annotated[int | None, _flag("N", "The group to join. Default: the one with the fewest agents.")] = None,
) -> None:
    """Let your own coding assistant join a live run as a guest.

    The command is an MCP server on standard input and output, for the assistant to start.
    """
    from waggle.commands.join import join

    join(run, group, _server(context), _settings(context))


@app.command(cls=_REACHES_A_SERVER)
def status(context: typer.Context, run: RunName = None, json: Json = False) -> None:
    """Print the summary of a run."""
    from waggle.commands.status import status

    status(run, _server(context), json)


@app.command(cls=_REACHES_A_SERVER)
def watch(context: typer.Context, run: RunName = None) -> None:
    """Follow a run in the terminal, until it ends."""
    from waggle.commands.watch import watch

    watch(run, _server(context))


@app.command(cls=_REACHES_A_SERVER)
def say(
    context: typer.Context,
    words: Annotated[
        list[str], typer.Argument(metavar="[RUN] TEXT", help="The run (optional), then the hint in quotes.")
    ],
    group: Annotated[int | None, _flag("N", "Put the hint only on this group's board.")] = None,
) -> None:
    """Put a hint on the boards, for the agents' next turn."""
    from waggle.commands.steer import say

    say(words, group, _server(context))


@app.command(cls=_REACHES_A_SERVER)
def stop(context: typer.Context, run: RunName = None, json: Json = False) -> None:
    """Stop a live run, and score its champion on the sealed cases."""
    from waggle.commands.steer import stop

    stop(run, _server(context), json)


@app.command(cls=_REACHES_A_SERVER)
def board(
    context: typer.Context,
    run: RunName = None,
    group: Annotated[int | None, _flag("N", "Print only this group's board.")] = None,
    at: At = None,
    json: Json = False,
) -> None:
    """Print the boards of a run."""
    from waggle.commands.board import board

    board(run, group, at, _server(context), json)


@app.command(cls=with_settings("bind", "port"))
def replay(
    context: typer.Context,
    run: RunName = None,
    at: At = None,
    agent: Annotated[Text, _flag("ID", "Print this agent's conversation with its model, turn by turn.")] = None,
    brief: Annotated[bool, typer.Option("--brief", help="With --agent: print one line for each turn.")] = False,
    web: Annotated[bool, typer.Option("--web", help="Show the run in the web dashboard.")] = False,
    json: Json = False,
) -> None:
    """Replay a run from its folder."""
    from waggle.commands import replay

    if web and (agent or json):
        raise BadInput(f"--web serves a page, which {'--agent' if agent else '--json'} cannot change; give only one.")
    if brief and (json or not agent):
        raise BadInput("--brief shortens the text that --agent prints; give it with --agent ID, and without --json.")
    if web:
        replay.on_the_web(run, at, context.obj.get("bind"), context.obj.get("port"))
    elif agent:
        replay.agent(run, at, agent, json, brief)
    else:
        replay.print_events(run, at, json)


@app.command()
def report(
    run: RunName = None,
    no_transcripts: Annotated[
        bool, typer.Option("--no-transcripts", help="Leave out the agents' conversations.")
    ] = False,
) -> None:
    """Write a run's report.html again."""
    from waggle.commands.report import report

    report(run, not no_transcripts)


@app.command(cls=with_settings("sandbox"))
def audit(
    context: typer.Context,
    run: RunName = None,
    rerun: Annotated[
        bool, typer.Option("--rerun", help="Also verify the champion and the delivery again, which runs their code.")
    ] = False,
    json: Json = False,
) -> None:
    """Check a run folder's invariants and hashes, and name the first problem."""
    from waggle.commands.audit import audit

    raise typer.Exit(audit(run, rerun, _settings(context), json))


@app.command(
    cls=with_settings(
        "base_url",
        "price",
        seed="The base seed: repeat n of each arm uses N + n. Default: random.",
        time="The time limit of each run. Default: 10m.",
        max_evaluations="The evaluation limit of each run.",
        budget="The budget of all runs together, split equally. Default: 5.",
        model="With --preset: the model of the swarms' agents.",
        lead_model="With --preset: the model of the swarms' lead, and of the single agent.",
    )
)
def compare(
    context: typer.Context,
    tasks: Annotated[
        list[str] | None,
        typer.Argument(metavar="TASK...", help="The tasks. Name none to continue the comparison in --out."),
    ] = None,
    arm: Annotated[
        list[str] | None,
        _flag("NAME='FLAGS'", "A set-up to compare, as flags of `waggle run`. Give it once for each arm."),
    ] = None,
    preset: Annotated[
        Literal["swarm"] | None, _flag("swarm", "Compare one agent, a plain swarm and an efficient swarm.")
    ] = None,
    repeats: Annotated[
        int | None, _flag("N", "Runs of each arm on each task, up to 10,000 in all. Default: 10.")
    ] = None,
    out: Annotated[Path | None, _flag("DIR", "The comparison's folder. Default: .waggle/comparisons/ID.")] = None,
    json: Json = False,
) -> None:
    """Compare the gain and cost of set-ups over many runs."""
    from waggle.commands.compare import compare, design_from_flags

    design = design_from_flags(tasks or [], arm or [], preset, repeats, context.obj, _parse_run)
    raise typer.Exit(compare(design, out, json))


def _parse_run(words: list[str]) -> dict[str, object]:
    command = typer.main.get_group(app).commands["run"]
    try:
        return dict(command.make_context("run", words, help_option_names=[]).params)
    except typer.TyperException as problem:
        raise BadInput(f"{problem.format_message().rstrip('.')}; see `waggle run --help`.") from None


@app.command()
def savings(
    traces: Annotated[
        list[Path],
        typer.Argument(metavar="TRACE...", help="Run folders, or traces of Pi, Claude Code or mini-swe-agent."),
    ],
    harness: Annotated[
        list[str] | None, _flag("PROFILE|FILE", "A harness profile to compare with plain. Default: all built-in ones.")
    ] = None,
    price: Annotated[Text, _flag("IN,OUT,READ,WRITE", "Dollars per million tokens. Default: 3,15,0.3,3.75.")] = None,
    json: Json = False,
) -> None:
    """Estimate each harness profile's cost on recorded runs."""
    from waggle.commands.savings import savings

    savings(traces, harness or [], price, json)


@app.command(hidden=True)
def score_harness() -> None:
    """Judge one case of the bundled task harness."""
    from waggle.commands.score_harness import score_harness

    score_harness()


@app.command()
def tasks(json: Json = False) -> None:
    """List the bundled tasks."""
    from waggle.commands.tasks import tasks

    tasks(json)


@app.command()
def schema() -> None:
    """Print the JSON Schema of task.toml."""
    from tasks.spec.json_schema import as_text

    print(as_text(), end="")


@app.command(
    cls=with_settings(
        *_ABOUT_ONE_MODEL,
        model="Also try this model, with two small requests.",
        budget="The most that trying the model may cost. Default: 0.05.",
    )
)
def doctor(context: typer.Context, json: Json = False) -> None:
    """Check that this machine has what Waggle needs, and that a model works.

    It fetches nats-server if there is none.
    """
    from waggle.commands.doctor import doctor

    raise typer.Exit(doctor(_settings(context), set(context.obj), json))


@app.command(cls=with_settings("nats", "nats_creds", "bind", "port", "no_web"))
def serve(
    context: typer.Context,
    role: Annotated[Literal["worker", "verifier"], typer.Argument(metavar="ROLE", help="worker or verifier.")],
    private: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run a host of agents (worker) or a verifier.

    It serves every run on the NATS server. On SIGTERM it drains: it finishes its current work, and exits.
    """
    from waggle.commands.serve import serve

    serve(role, _own_settings(context) if private else _settings(context), private)


@app.command()
def allow() -> None:
    """Trust this folder's waggle.toml, as it is now.

    Until then it may hold only settings that can do no harm, since it may be a stranger's. Read it first.
    """
    from waggle.commands.allow import allow

    allow()


@app.command()
def credentials(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write to. Existing keys are kept.")],
) -> None:
    """Create a NATS user for each role, and a server config."""
    from waggle.commands.credentials import credentials

    credentials(folder)


def main() -> None:
    """Run the command line, and turn each known error into one message and an exit status."""
    gc.set_threshold(10_000, 20, 20)  # By default the collector walks the modules again and again while they load.
    logging.basicConfig(format="waggle: %(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="waggle")
    except (Exception, KeyboardInterrupt) as problem:
        cause = next(_leaves(problem))
        if isinstance(cause, KeyboardInterrupt):
            sys.exit(130)
        if isinstance(cause, BrokenPipeError):
            os._exit(141)
        if isinstance(cause, OSError) and cause.strerror:
            print_error(f"{cause.filename}: {cause.strerror}." if cause.filename else f"{cause.strerror}.")
        elif isinstance(cause, BadInput | TaskError | BoardError | RunBroke):
            advice = "; `waggle audit` checks the whole run." if isinstance(cause, CorruptData) else ""
            print_error(str(cause) + advice)
        else:
            raise
        sys.exit(1 if isinstance(cause, RunBroke | RunLost) else 2)


def _leaves(problem: BaseException) -> Iterator[BaseException]:
    if isinstance(problem, BaseExceptionGroup):
        for inner in problem.exceptions:
            yield from _leaves(inner)
    else:
        yield problem
