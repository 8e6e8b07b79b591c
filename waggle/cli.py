"""The commands and their flags. Each imports its code only when it is called, so that --help is quick."""

import io
import logging
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from evidence_board.errors import BoardError, Damage, RunLost
from tasks.errors import TaskError
from waggle import __version__
from waggle.errors import BadInput, RunBroke
from waggle.monitor.terminal import complain

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _flag(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def _switch(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


Text = str | None
TaskName = Annotated[str, typer.Argument(metavar="TASK", help="A task's folder, or the name of a bundled task.")]
RunName = Annotated[Text, typer.Argument(metavar="[RUN]", help="A run's folder or id. Default: the latest run here.")]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
Nats = Annotated[Text, _flag("URL", "Use this NATS server.")]
Creds = Annotated[Text, _flag("FILE", "The credentials for that server.")]
Sandbox = Annotated[Text, _flag("auto|none", "With none, commands run unconfined. Default: auto.")]
At = Annotated[int | None, _flag("SEQ", "As it was after this event.")]
Bind = Annotated[Text, _flag("HOST", "The address to listen on. Default: 127.0.0.1.")]
Port = Annotated[Text, _flag("N", "The port to listen on. Default: a free one.")]
Inputs = Annotated[Text, _flag("GLOB", "Your files or folders, as the cases of a task that has none, such as harness.")]
BaseUrl = Annotated[Text, _flag("URL", "The model's server, such as http://localhost:11434/v1.")]
Prices = Annotated[
    list[str] | None, _flag("[MODEL=]IN,OUT[,READ,WRITE]", "Dollars per million tokens, and per million cached.")
]
NoWeb = Annotated[bool | None, typer.Option("--no-web", help="Listen on no port.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"waggle {__version__}")
        raise typer.Exit


@app.callback()
def waggle(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Set a swarm of agents on code with a measurable goal, and get back an improvement that was proved.

    Try: waggle run circles --time 60s
    """


@app.command()
def init(
    task: Annotated[Path, typer.Argument(metavar="TASK", help="The folder to write the task to.")],
    source: Annotated[
        Path | None,
        typer.Option("--from", metavar="PATH", help="A project, or a task of OpenEvolve, ShinkaEvolve or CORAL."),
    ] = None,
    edit: Annotated[
        list[str] | None, _flag("GLOB", "Files that agents may change. Give it once for each glob.")
    ] = None,
    command: Annotated[Text, _flag("CMD", "What should get faster, and print the same.")] = None,
    check: Annotated[Text, _flag("CMD", "The tests that a submission must pass.")] = None,
    inputs: Annotated[Text, _flag("GLOB", "Files or folders to deal out as cases.")] = None,
    build: Annotated[Text, _flag("CMD", "Builds each snapshot. Default: make, cargo or compileall.")] = None,
    setup: Annotated[Text, _flag("CMD", "Runs once, before any build. Default: the build.")] = None,
    python: Annotated[Text, _flag("PATH", "The interpreter. Default: that of the project's environment.")] = None,
    sandbox: Sandbox = None,
) -> None:
    """Make a task: from your project, from another tool's task, or a small one to start with."""
    from waggle.commands.init import init
    from waggle.settings import read_settings

    given = {"command": command, "check": check, "inputs": inputs, "build": build, "setup": setup, "python": python}
    raise typer.Exit(init(task, source, edit or [], given, read_settings(sandbox=sandbox)))


@app.command()
def run(
    task: TaskName,
    out: Annotated[Path | None, _flag("DIR", "The run's folder. Default: .waggle/runs/ID.")] = None,
    earlier: Annotated[
        Text, typer.Option("--from", metavar="RUN", help="Begin with this run's champion and findings.")
    ] = None,
    inputs: Inputs = None,
    groups: Annotated[Text, _flag("N", "Groups of agents. Default: 5, or what the budget allows.")] = None,
    group_size: Annotated[Text, _flag("N", "Agents in each group; 0 for guests alone. Default: up to 4.")] = None,
    seed: Annotated[Text, _flag("N", "Seeds the tuners, never the cases. Default: random.")] = None,
    time: Annotated[Text, _flag("DURATION", "Stop after this long. Default: 10m.")] = None,
    grace: Annotated[
        Text, _flag("DURATION", "More time for waiting submissions. Default: 5m, or half of --time.")
    ] = None,
    max_evaluations: Annotated[Text, _flag("N", "Stop after so many evaluations.")] = None,
    target: Annotated[Text, _flag("SCORE", "Stop when the champion has this score.")] = None,
    model: Annotated[Text, _flag("PROVIDER:NAME", "The agents' model. Without one they are tuners, and free.")] = None,
    reducer_model: Annotated[Text, _flag("PROVIDER:NAME", "A cheap model that shortens long logs.")] = None,
    group_model: Annotated[list[str] | None, _flag("N=PROVIDER:NAME", "Another model for this group.")] = None,
    advisor_model: Annotated[
        Text, _flag("PROVIDER:NAME", "A model that reads each agent's turns, and advises.")
    ] = None,
    lead_model: Annotated[Text, _flag("PROVIDER:NAME", "A stronger model that steers the groups.")] = None,
    lead_every: Annotated[Text, _flag("DURATION", "How often it reads the boards. Default: 1m.")] = None,
    archive: Annotated[bool | None, _switch("--archive", "Restart stalled groups from the archive.")] = None,
    merge: Annotated[bool | None, _switch("--merge", "Has no effect: submissions are always merged.")] = None,
    shift_effort: Annotated[bool | None, _switch("--shift-effort", "Move agents to the groups that gain.")] = None,
    no_board: Annotated[bool | None, _switch("--no-board", "Every agent works alone, for comparison.")] = None,
    harness: Annotated[Text, _flag("PROFILE|FILE", "efficiency (the default), performance, plain, or a file.")] = None,
    base_url: BaseUrl = None,
    price: Prices = None,
    budget: Annotated[Text, _flag("DOLLARS", "Never spend more. Default: 5, if the price is known.")] = None,
    case_budget: Annotated[Text, _flag("DOLLARS", "Of each child run of the task harness. Default: 1.")] = None,
    case_evaluations: Annotated[Text, _flag("N", "Of each such run. Default: 6.")] = None,
    agent_command: Annotated[Text, _flag("CMD", "Another coding agent's command line, as the agent.")] = None,
    agent_env: Annotated[list[str] | None, _flag("NAME", "A variable to pass on to that agent.")] = None,
    agent_folder: Annotated[
        list[str] | None, _flag("PATH", "A folder that it may write to, such as its login.")
    ] = None,
    agent_readable: Annotated[list[str] | None, _flag("PATH", "One that it may read.")] = None,
    sandbox: Sandbox = None,
    nats: Annotated[Text, _flag("URL", "Start no server, host or verifier; use those at this URL.")] = None,
    nats_creds: Creds = None,
    bind: Bind = None,
    port: Port = None,
    no_web: NoWeb = None,
    secret: Annotated[Path | None, typer.Option(hidden=True)] = None,
    json: Json = False,
) -> None:
    """Set a swarm on a task."""
    flags = dict(locals())
    from waggle.commands.run import run
    from waggle.settings import read_settings

    raise typer.Exit(run(task, inputs, out, earlier, secret, read_settings(**flags), json))


@app.command()
def resume(
    run: RunName = None,
    time: Annotated[Text, _flag("DURATION", "The run's total time. Like the next four, default: as it was.")] = None,
    grace: Annotated[Text, _flag("DURATION", "More time for submissions that wait.")] = None,
    max_evaluations: Annotated[Text, _flag("N", "The run's total of evaluations.")] = None,
    target: Annotated[Text, _flag("SCORE", "Stop when the champion has this score.")] = None,
    budget: Annotated[Text, _flag("DOLLARS", "The run's total budget.")] = None,
    nats: Annotated[Text, _flag("URL", "Use this NATS server. Default: the one on which the run crashed.")] = None,
    nats_creds: Creds = None,
    local: Annotated[bool, typer.Option("--local", help="Start a server, a host and a verifier here.")] = False,
    bind: Bind = None,
    port: Port = None,
    no_web: NoWeb = None,
    json: Json = False,
) -> None:
    """Go on with a run that has finished or crashed."""
    flags = dict(locals())
    from waggle.commands.resume import resume
    from waggle.settings import read_settings

    if local and nats:
        raise BadInput("--local starts a server of its own, so it cannot use --nats; give only one.")
    given = {name for name, value in flags.items() if value is not None}
    raise typer.Exit(resume(run, read_settings(**flags), given, local, json))


@app.command()
def verify(
    task: TaskName,
    candidate: Annotated[Path | None, _flag("DIR", "A copy of the workspace, to compare with the baseline.")] = None,
    inputs: Inputs = None,
    sandbox: Sandbox = None,
    json: Json = False,
) -> None:
    """Verify a task's baseline, or a candidate against it, on fresh cases."""
    from waggle.commands.verify import verify
    from waggle.settings import read_settings

    raise typer.Exit(verify(task, candidate, read_settings(sandbox=sandbox), json, inputs))


@app.command()
def export(
    run: RunName = None,
    patch: Annotated[Path | None, _flag("FILE", "Where to write it; - prints it. Default: a file here.")] = None,
    snapshot: Annotated[Text, _flag("ID", "Another verified snapshot, or champion to have it in any case.")] = None,
) -> None:
    """Write the champion as a patch, and print a note for its pull request."""
    from waggle.commands.export import export

    raise typer.Exit(export(run, patch, snapshot))


@app.command()
def confirm(
    run: RunName = None,
    time: Annotated[str, _flag("DURATION", "Measure for this long at most. Default: 10m.")] = "10m",
    sandbox: Sandbox = None,
    json: Json = False,
) -> None:
    """Measure more on the sealed cases, if there were too few runs to tell whether the gain holds."""
    from waggle.commands.confirm import confirm
    from waggle.settings import read_settings

    raise typer.Exit(confirm(run, read_settings(time=time, sandbox=sandbox), json))


@app.command()
def review(
    run: RunName = None,
    model: Annotated[Text, _flag("PROVIDER:NAME", "The reviewers' model.")] = None,
    base_url: BaseUrl = None,
    price: Prices = None,
    budget: Annotated[Text, _flag("DOLLARS", "The run's total, with the review. Default: as it was.")] = None,
    json: Json = False,
) -> None:
    """Have models read the champion's patch, and advise on shipping it."""
    from waggle.commands.review import review
    from waggle.settings import read_settings

    raise typer.Exit(review(run, read_settings(model=model, base_url=base_url, price=price, budget=budget), json))


@app.command()
def join(
    run: RunName = None,
    group: Annotated[int | None, _flag("N", "Default: the emptiest.")] = None,
    sandbox: Sandbox = None,
    nats: Nats = None,
    nats_creds: Creds = None,
) -> None:
    """Serve MCP on standard input, so that your own assistant sits in a group."""
    from waggle.commands.join import join
    from waggle.settings import read_settings

    join(run, group, (nats, nats_creds), read_settings(sandbox=sandbox))


@app.command()
def status(run: RunName = None, nats: Nats = None, nats_creds: Creds = None, json: Json = False) -> None:
    """Print the summary of a run."""
    from waggle.commands.status import status

    status(run, (nats, nats_creds), json)


@app.command()
def watch(run: RunName = None, nats: Nats = None, nats_creds: Creds = None) -> None:
    """Follow a run in the terminal, until it ends."""
    from waggle.commands.watch import watch

    watch(run, (nats, nats_creds))


@app.command()
def say(
    words: Annotated[list[str], typer.Argument(metavar="[RUN] TEXT", help="The hint, in quotes, after the run.")],
    group: Annotated[int | None, _flag("N", "Only on this group's board.")] = None,
    nats: Nats = None,
    nats_creds: Creds = None,
) -> None:
    """Put a hint on the boards, for the agents' next turn."""
    from waggle.commands.steer import say

    say(words, group, (nats, nats_creds))


@app.command()
def stop(run: RunName = None, nats: Nats = None, nats_creds: Creds = None, json: Json = False) -> None:
    """End a run: its champion is kept and sealed."""
    from waggle.commands.steer import stop

    stop(run, (nats, nats_creds), json)


@app.command()
def board(
    run: RunName = None,
    group: Annotated[int | None, _flag("N", "Only this group's board.")] = None,
    at: At = None,
    nats: Nats = None,
    nats_creds: Creds = None,
    json: Json = False,
) -> None:
    """Print the boards of a run."""
    from waggle.commands.board import board

    board(run, group, at, (nats, nats_creds), json)


@app.command()
def replay(
    run: RunName = None,
    at: At = None,
    agent: Annotated[Text, _flag("ID", "What this agent was sent and answered, turn by turn.")] = None,
    web: Annotated[bool, typer.Option("--web", help="Serve the dashboard on the run's folder.")] = False,
    bind: Bind = None,
    port: Port = None,
    json: Json = False,
) -> None:
    """Replay a run from its folder."""
    from waggle.commands import replay

    if web and (agent or json):
        raise BadInput(f"--web serves a page, which {'--agent' if agent else '--json'} cannot change; give only one.")
    if web:
        replay.on_the_web(run, at, bind, port)
    elif agent:
        replay.agent(run, at, agent, json)
    else:
        replay.story(run, at, json)


@app.command()
def report(
    run: RunName = None,
    no_transcripts: Annotated[bool, typer.Option("--no-transcripts", help="Leave out the conversations.")] = False,
) -> None:
    """Make a run's report.html again."""
    from waggle.commands.report import report

    report(run, not no_transcripts)


@app.command()
def audit(
    run: RunName = None,
    rerun: Annotated[bool, typer.Option("--rerun", help="Also verify the champion again. This runs its code.")] = False,
    sandbox: Sandbox = None,
    json: Json = False,
) -> None:
    """Check a run folder's invariants and hashes."""
    from waggle.commands.audit import audit
    from waggle.settings import read_settings

    raise typer.Exit(audit(run, rerun, read_settings(sandbox=sandbox), json))


@app.command()
def compare(
    tasks: Annotated[list[str] | None, typer.Argument(metavar="TASK...", help="None, to go on with --out.")] = None,
    arm: Annotated[list[str] | None, _flag("NAME='FLAGS'", "A set-up, in the flags of `waggle run`.")] = None,
    preset: Annotated[Literal["swarm"] | None, _flag("swarm", "One agent, a plain swarm and an efficient one.")] = None,
    repeats: Annotated[int | None, _flag("N", "Runs of each arm on each task. Default: 10.")] = None,
    out: Annotated[Path | None, _flag("DIR", "The comparison's folder. Default: .waggle/comparisons/ID.")] = None,
    seed: Annotated[Text, _flag("N", "Run n has the seed N + n. Default: random.")] = None,
    time: Annotated[Text, _flag("DURATION", "Of each run. Default: 10m.")] = None,
    max_evaluations: Annotated[Text, _flag("N", "Of each run.")] = None,
    budget: Annotated[Text, _flag("DOLLARS", "Of all runs together, in equal shares. Default: 5.")] = None,
    model: Annotated[Text, _flag("PROVIDER:NAME", "For the preset: the swarms' agents.")] = None,
    lead_model: Annotated[Text, _flag("PROVIDER:NAME", "For the preset: their lead, and the lone agent.")] = None,
    base_url: BaseUrl = None,
    price: Prices = None,
    json: Json = False,
) -> None:
    """Compare set-ups over many runs, and say which is better or cheaper, if that can be told."""
    limits = {"--time": time, "--max-evaluations": max_evaluations, "--base-url": base_url}
    from waggle.commands.compare import compare
    from waggle.experiments import designing
    from waggle.settings import read_settings

    if not preset and (model or lead_model or price):
        raise BadInput("--model, --lead-model and --price are for --preset; an arm has them among its own flags.")
    design = None
    if tasks or arm or preset or repeats is not None or seed or budget or any(limits.values()):
        settings = read_settings(seed=seed, budget=budget, model=model, lead_model=lead_model, price=price)
        arms = designing.swarm_preset(settings.model, settings.lead_model, settings.price) if preset else {}
        arms |= designing.read_arms(arm or [])
        shared = [f"{flag}={value}" for flag, value in limits.items() if value]
        design = designing.make_design(
            tasks or [], arms, shared, 10 if repeats is None else repeats, settings, _parse_run
        )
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
        list[Path], typer.Argument(metavar="TRACE...", help="Run folders, or Pi or mini-swe-agent traces.")
    ],
    harness: Annotated[
        list[str] | None, _flag("PROFILE|FILE", "Compare this with plain. Default: the named profiles.")
    ] = None,
    price: Annotated[Text, _flag("IN,OUT,READ,WRITE", "Dollars per million tokens. Default: 3,15,0.3,3.75.")] = None,
    json: Json = False,
) -> None:
    """Replay recorded runs through the harness, and print what each profile would cost."""
    from waggle.commands.savings import savings

    savings(traces, harness or [], price, json)


@app.command()
def tasks(json: Json = False) -> None:
    """List the bundled tasks."""
    from waggle.commands.tasks import tasks

    tasks(json)


@app.command()
def schema() -> None:
    """Print the JSON Schema of task.toml."""
    from tasks.schema import as_text

    print(as_text(), end="")


@app.command()
def doctor(json: Json = False) -> None:
    """Show what this machine offers, and what it lacks."""
    from waggle.commands.doctor import doctor
    from waggle.settings import read_settings

    raise typer.Exit(doctor(read_settings(), json))


@app.command()
def serve(
    role: Literal["worker", "verifier"],
    nats: Nats = None,
    nats_creds: Creds = None,
    bind: Bind = None,
    port: Port = None,
    no_web: NoWeb = None,
    private: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    """Serve every run on a NATS server, as a host of agents or as a verifier. SIGTERM drains it."""
    from waggle.commands.serve import serve
    from waggle.settings import read_settings

    serve(role, read_settings(nats=nats, nats_creds=nats_creds, bind=bind, port=port, no_web=no_web), private)


@app.command()
def credentials(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Keys that are there are kept.")]) -> None:
    """Make a NATS user for each role, and the server's configuration for them."""
    from waggle.commands.credentials import credentials

    credentials(folder)


def main() -> None:
    """The boundary of a command: a known fault becomes one message and an exit status."""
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
            complain(f"{cause.filename}: {cause.strerror}." if cause.filename else f"{cause.strerror}.")
        elif isinstance(cause, BadInput | TaskError | BoardError | RunBroke):
            complain(str(cause) + ("; `waggle audit` checks the whole run." if isinstance(cause, Damage) else ""))
        else:
            raise
        sys.exit(1 if isinstance(cause, RunBroke | RunLost) else 2)


def _leaves(problem: BaseException) -> Iterator[BaseException]:
    if isinstance(problem, BaseExceptionGroup):
        for inner in problem.exceptions:
            yield from _leaves(inner)
    else:
        yield problem
