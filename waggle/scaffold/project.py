"""Turns a project into a task whose goal is the same output in less time."""

import glob
import os
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path, PurePosixPath

from tasks.fs.editable import editable_by_pattern, is_editable, only_editable
from tasks.fs.folders import Files
from tasks.fs.kinds import is_a_test
from tasks.fs.places import from_folder, from_top, project_folder, within
from tasks.fs.stand_ins import follow, links_of, regular_files, stand_in
from tasks.sandbox.base import Sandbox
from tasks.sandbox.environment import SYSTEM_PATH
from tasks.spec.task_toml import USUAL_SLOWDOWN, Judge, Run
from tasks.spec.toml_errors import nearest
from waggle.config.flags import flag_name
from waggle.config.project_flags import ProjectOptions
from waggle.errors import BadInput
from waggle.git import ask, find_commit
from waggle.scaffold import inputs
from waggle.scaffold.calls import needs_another_file
from waggle.scaffold.draft import SECONDS, Draft, changed, name_for, refusing_bad_keys
from waggle.scaffold.hot_files import narrow_to_hot_files, own_sources
from waggle.scaffold.ignored import with_ignored_files
from waggle.scaffold.outside_scripts import COMMANDS, with_outside_scripts
from waggle.scaffold.place import Place, locate
from waggle.scaffold.sources import place_in_repository, read_sources, some_of
from waggle.scaffold.style import find_style
from waggle.scaffold.timed import what_is_timed
from waggle.scaffold.toolchains.base import Project, Recipe
from waggle.scaffold.toolchains.python import without_runner
from waggle.scaffold.toolchains.registry import find_recipe
from waggle.scaffold.users_python import users_python
from waggle.scaffold.variables import given_variables
from waggle.scaffold.workloads import frozen
from waggle.scaffold.workloads.author import Author

_LEAST_SLOWDOWN = 0.01
"""Two builds of the same code can differ by about this share."""


@refusing_bad_keys()
def draft_project(
    root: Path,
    task: Path,
    options: ProjectOptions,
    sandbox: Sandbox,
    author: Author | None = None,
    sources: Files | None = None,
) -> Draft:
    """`sources` take the place of the files in `root`, which then gives only the project's environment."""
    options = with_outside_scripts(_without_runners(options), root)
    draft, warm_up = _built_and_tested(root, task, options, sources, sandbox)
    draft = _with_timeout(draft, options.timeout)
    for key in {"call", "make_input"}.intersection(options.remembered):
        if needs_another_file(draft, root, getattr(options, key) or ""):
            raise options.refusal_of(key)
    draft = what_is_timed(options, root, author).added_to(draft, sandbox)
    if options.is_about_memory:
        draft = _about_memory(draft, options)
    elif not options.edit:
        draft = narrow_to_hot_files(draft, sandbox)
    setup = draft.run.setup
    if warm_up and setup and options.setup is None and options.check is None:
        setup = f"{setup} && ({warm_up} || true)"
    style = find_style(draft.workspace, list(draft.editable_files), draft.run.folder)
    run = changed(draft.run, setup=setup, format=style.format, lint=style.lint)
    return replace(draft, run=run, prove=_flags_for_prove(options, draft)).checked()


def _about_memory(draft: Draft, options: ProjectOptions) -> Draft:
    """The runs stay as they are. A profile of their time would say nothing of their memory, so there is none."""
    most = max(share, _LEAST_SLOWDOWN) if (share := options.share("max_slowdown")) is not None else USUAL_SLOWDOWN
    return replace(
        draft,
        description=re.sub(r"Make (.*?) faster", r"Lower the peak memory of \1", draft.description, flags=re.DOTALL)
        .replace("may get slower", "may need more")
        .replace("Start-up and the first call are not timed", "The whole process counts"),
        metric=changed(draft.metric, name="MB of peak memory", peak_memory=True, max_slowdown=most),
        profile=None,
    )


def _with_timeout(draft: Draft, written: str | None) -> Draft:
    """A limit for one run that is above that of builds and tests holds for them too."""
    run = changed(draft.run, timeout=written) if written else draft.run
    return replace(draft, run=changed(run, build_timeout=max(run.build_timeout, run.timeout)))


def _without_runners(options: ProjectOptions) -> ProjectOptions:
    commands = options.command, options.suite, options.check, options.setup, options.build
    command, suite, check, setup, build = (each and without_runner(each) for each in commands)
    return replace(options, command=command, suite=suite, check=check, setup=setup, build=build)


def _flags_for_prove(options: ProjectOptions, draft: Draft) -> str | None:
    """Return the flags that measure the same. Those about this machine stay out, since a note may be published."""
    if draft.written and not draft.metric.measure.times_calls:
        return None
    if draft.written:
        options = replace(options, call=f"{frozen.FILE}:run", make_input=f"{frozen.FILE}:make_input")
    names = "command", "call", "make_input", "suite", "inputs", "tolerance", "absolute_tolerance", "setup", "build"
    more = "times", "timeout", *(("goal", "max_slowdown") if options.is_about_memory else ())
    flags = [(name, str(value)) for name in (*names, *more) if (value := getattr(options, name)) is not None]
    flags += [("ignore_lines", pattern) for pattern in options.ignore_lines]
    flags += [("accept", name) for name in options.accept]
    words = [word for name, value in flags for word in (flag_name(name), value)]
    return shlex.join([*words, "--record"] if options.record else words) or None


def _built_and_tested(
    root: Path, task: Path, options: ProjectOptions, sources: Files | None, sandbox: Sandbox
) -> tuple[Draft, str | None]:
    """Return a draft that builds and tests the project, and the command that builds its tests, if it has one."""
    place = locate(root)
    notes = [place.note] if place.note else []
    judge_files: Files = {}
    workspace = dict(read_sources(place.top, task, notes) if sources is None else sources)
    if place.folder:
        notes.append(f"The workspace is the whole repository, and the commands start in {place.folder}.")
    if place.folder and not within(place.folder, workspace):
        workspace[stand_in("folder", place.folder)] = b"", False
    command = options.command or ":"
    if options.inputs:
        judge_files, command = _take_inputs(root, place.top, options, workspace, notes, for_agents=sources is None)
    # Between two revisions, the globs are not the user's, and start at the top.
    written = (
        tuple(from_top(glob.escape(place.folder), _inside(root, each)) or "." for each in options.edit)
        if sources is None
        else options.edit
    )
    edit = _editable(place, replace(options, edit=written), workspace, notes)
    home = project_folder(place.folder, workspace)
    editable = [from_folder(home, name) for name in only_editable(workspace, edit)]
    timed = options.command or options.suite or ""
    given = "\n".join(filter(None, [timed, options.setup, options.build, options.check]))
    runs_python = not timed or bool(options.make_input) or bool(re.search(r"python|pytest|\.py\b", given))
    uses_python = runs_python or any(name.endswith(".py") for name in within(home, workspace))
    python = users_python(root, _run_table(given or ":", options.python, Recipe(""), options), sandbox, uses_python)
    if runs_python:
        python.require_a_recent_one()
    is_chosen = bool(options.edit) and sources is None
    project = Project(
        place.top / home,
        within(home, workspace),
        editable,
        timed,
        given,
        python.program,
        is_chosen,
        python.installed,
        folder=home,
        start=place.folder,
        repository=workspace,
        typed="\n".join(getattr(options, key) or "" for key in COMMANDS if key not in options.remembered),
    )
    recipe = find_recipe(project, options.tool, needs_a_build=options.build is None)
    recipe = replace(recipe, readable=[*recipe.readable, *python.readable], env={**recipe.env, **python.env})
    run = changed(_run_table(command, python.program, recipe, options), folder=place.folder)
    notes += recipe.notes
    draft = Draft(
        name=name_for(task),
        description="Make the project faster.",
        editable=tuple(edit),
        patch_prefix=place_in_repository(place.top),
        commit=(ask("ls-files", "--", ".", cwd=place.top) and find_commit("HEAD", root)) or None,
        metric=SECONDS,
        run=run,
        judge=Judge(
            same_output=True,
            tolerance=options.tolerance or 0.0,
            absolute_tolerance=options.absolute_tolerance or 0.0,
            ignore_lines=options.ignore_lines,
            accept=options.accept,
            inputs=inputs.GLOB if judge_files else None,
        ),
        workspace={**recipe.files, **workspace},
        judge_files=judge_files,
        notes=tuple(notes),
        python=python.note,
        guessed=tuple(key for key in ("setup", "build", "check", "python") if getattr(options, key) is None),
    )
    return with_ignored_files(draft.checked(), place.top, options, sandbox), recipe.warm_up


def _run_table(command: str, python: str | None, recipe: Recipe, options: ProjectOptions) -> Run:
    """A flag overrides the recipe, and an empty one leaves the step out."""
    build = recipe.build if options.build is None else options.build
    then = f"({build})" if recipe.configure and build and "||" in build else build
    usual_setup = options.build or " && ".join(filter(None, [recipe.configure, then]))
    given = given_variables(options.env)
    return Run(
        command=command,
        shell="bash" if shutil.which("bash", path=SYSTEM_PATH) else "sh",
        setup=(usual_setup if options.setup is None else options.setup) or None,
        build=build or None,
        check=recipe.check if options.check is None else options.check,
        python=python,
        readable=(*recipe.readable, *map(_readable, options.readable)),
        env={name: value for name, value in {**recipe.env, **given}.items() if value is not None},
        pass_env=tuple(name for name, value in given.items() if value is None),
    )


def _editable(place: Place, options: ProjectOptions, workspace: Files, notes: list[str]) -> list[str]:
    if options.edit:
        edit = _without_tests(_editable_globs(place.top, options.edit, workspace, notes), workspace, notes)
    else:
        named = filter(None, [options.command, options.suite, options.make_input, options.in_place_of])
        edit = own_sources(workspace, " ".join(named), options.call, options.check, place.folder)
    if (options.slow or (options.call and not options.make_input)) and is_editable(
        from_top(place.folder, frozen.FILE), edit
    ):
        # The workload is about to be put there, and no agent may change it.
        return sorted(only_editable(workspace, edit))
    return edit


def _without_tests(edit: list[str], workspace: Files, notes: list[str]) -> list[str]:
    """Agents who could change a test could pass it. A glob that matches only such files is meant for them."""
    narrowed, left_out = [], []
    for pattern, names in editable_by_pattern(sorted(workspace), edit).items():
        tests = list(filter(is_a_test, names))
        if tests and tests != names:
            narrowed += [name for name in names if not is_a_test(name)]
            left_out += tests
        else:
            narrowed.append(pattern)
    if left_out:
        notes.append(f"Tests and benchmarks are not editable unless --edit names them alone: {some_of(left_out)}.")
    return narrowed


def _editable_globs(root: Path, written: tuple[str, ...], workspace: Files, notes: list[str]) -> list[str]:
    """Return the globs of --edit, and the files that the links among their matches lead to."""
    edit, links = list(written), links_of(workspace)
    targets = {link: target for link in links if (target := follow(link, links)) in workspace}
    for pattern, matched in editable_by_pattern([*workspace, *targets], edit).items():
        if not matched:
            names = list(regular_files(workspace))
            cure = nearest(pattern, names[:20]) if names else "it has none."
            raise BadInput(f"--edit {pattern} matches no file of {root} that git keeps; {cure}")
    for link, target in targets.items():
        if is_editable(link, edit) and not is_editable(target, edit):
            notes.append(f"{link} is a link to {target}, so that file is editable.")
            edit.append(target)
    return edit


def _readable(path: str) -> str:
    if not path or not os.path.exists(whole := os.path.abspath(os.path.expanduser(path))):
        raise BadInput(f"--readable {path} does not exist; correct it.")
    return whole


def _inside(root: Path, pattern: str) -> str:
    """Make a glob relative to the project. It may be written from the current folder, as the shell completes it."""
    if not glob.glob(pattern, root_dir=root, recursive=True) or os.path.isabs(pattern):
        whole = Path(os.path.abspath(os.path.expanduser(pattern)))
        if whole.is_relative_to(os.path.abspath(root)) and whole != Path(os.path.abspath(root)):
            return str(whole.relative_to(os.path.abspath(root)))
        if os.path.isabs(pattern) and whole.is_relative_to(locate(root).top.resolve()):
            return os.path.relpath(whole, root.resolve())
    return str(PurePosixPath(pattern))


def _take_inputs(
    root: Path,
    top: Path,
    options: ProjectOptions,
    workspace: dict[str, tuple[bytes, bool]],
    notes: list[str],
    for_agents: bool,
) -> tuple[Files, str]:
    """Move the inputs from the workspace to the judge. Return the judge's files, and a command that finds its case."""
    pattern, command = os.path.expanduser(_inside(root, options.inputs or "")), options.command or ":"
    base = root if glob.glob(pattern, root_dir=root, recursive=True) else Path()
    found = inputs.find_inputs(pattern, base)
    if "inputs" in options.remembered and not inputs.are_committed(found, top):
        raise options.refusal_of("inputs")
    judge = inputs.read_inputs(found)
    inside = base == root and not os.path.isabs(pattern)
    inside &= Path(os.path.normpath(root.resolve() / pattern)).is_relative_to(top.resolve())
    inputs.take_out(workspace, top, found)
    if for_agents:
        inputs.refuse_readable(found, map(_readable, options.readable))
        if copies := inputs.take_out_copies(workspace, top, found, judge):
            notes.append(f"Left out, because agents could read the inputs there: {some_of(copies)}.")
    if "WAGGLE_INPUT" in command or any(b"WAGGLE_INPUT" in content for content, _ in workspace.values()):
        return judge, command
    homes = {os.path.relpath(path.parent, base) for path in found}
    if not inside or len(homes) > 1 or len({path.is_dir() for path in found}) > 1:
        raise BadInput("--command must read its case from the folder $WAGGLE_INPUT, as in 'bench \"$WAGGLE_INPUT\"/*'.")
    home = shlex.quote(homes.pop())
    link = f'ln -sfn "$WAGGLE_INPUT" {home}/case' if found[0].is_dir() else f'ln -sf "$WAGGLE_INPUT"/* {home}'
    notes.append(f"The {len(found)} inputs are held out: on each run, {home}/ holds one of them.")
    return judge, f"mkdir -p {home} && {link} && {command}"
