"""Lists the toolchains, and puts together what their recipes and the user's tools need."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import replace

from tasks.fs.places import from_folder
from tasks.sandbox.environment import SYSTEM_PATH, is_system_path
from tasks.sandbox.interpreter import interpreter
from tasks.sandbox.programs import installation
from waggle.errors import BadInput
from waggle.scaffold.toolchains import cargo, go, maven, native, node, python
from waggle.scaffold.toolchains.base import Project, Recipe

TOOLCHAINS = (python.recipe, cargo.recipe, go.recipe, maven.recipe, native.recipe, node.recipe)
"""The first of these that builds the editable files gives the commands."""

_FIRST_WORDS = re.compile(r"(?:^|[;&|(])\s*(?:\w+=\S*\s+)*(?:exec\s+)?(\w[\w.+-]*)(?![\w/=.+-])", re.MULTILINE)


def find_recipe(project: Project, tools: Sequence[str], needs_a_build: bool) -> Recipe:
    """Return the project's commands, with the paths and variables that all of its toolchains and tools need."""
    recipes = [recipe for toolchain in TOOLCHAINS if (recipe := toolchain(project))]
    only_tests = Recipe("", check=next((recipe.check for recipe in recipes if not recipe.programs), None))
    main = next((recipe for recipe in recipes if recipe.builds_the_edits), only_tests)
    notes = [note for recipe in recipes for note in recipe.notes]
    if needs_a_build and (why := next(filter(None, (recipe.cannot_build for recipe in recipes)), "")):
        raise BadInput(f"{why}, or give a --build, which may be '' to go without.")
    if needs_a_build and (missing := next((name for name in main.programs if not shutil.which(name)), None)):
        notes.append(f"It is not built or tested, because there is no `{missing}` on the PATH; install {main.name}.")
        main = Recipe("")
    for tool in tools:
        if not shutil.which(os.path.expanduser(tool)):
            raise BadInput(f"--tool {tool} is no program, here or on the PATH; write its path.")
    names = [name for recipe in recipes for name in recipe.programs]
    typed = project.commands if project.typed is None else project.typed
    # A recipe that gives a program's whole path has chosen it over the one on the PATH.
    names = [*map(os.path.expanduser, tools), *filter(os.path.isabs, names), *_named_in(project, typed), *names]
    programs = [os.path.abspath(found) for found in map(shutil.which, names) if found]
    for name in _named_in(project, project.commands):
        if (found := shutil.which(name)) and not is_system_path(found) and os.path.abspath(found) not in programs:
            raise BadInput(
                f"the project's settings run {found}, which the sandbox hides; if you agree, give --tool {name}."
            )
    readable = [path for recipe in recipes for path in recipe.readable]
    readable += [path for program in programs if not is_system_path(program) for path in installation(program)]
    way = from_folder(project.start, project.folder)

    def at_home(command: str | None) -> str | None:
        return f"(cd {shlex.quote(way)} && {{ {command}; }})" if command and way != "." else command

    return replace(
        main,
        configure=at_home(main.configure),
        build=at_home(main.build),
        check=at_home(main.check),
        warm_up=at_home(main.warm_up),
        readable=[path for path in dict.fromkeys(readable) if os.path.exists(path) and not is_system_path(path)],
        env={name: value for recipe in recipes for name, value in recipe.env.items()} | _search_path(programs),
        files={name: file for recipe in recipes for name, file in recipe.files.items()},
        notes=notes,
    )


def _named_in(project: Project, commands: str) -> list[str]:
    """Return the programs that the user's commands start, except those of the task's Python environment."""
    own = str(interpreter(project.python).program.parent)
    own = "" if own in SYSTEM_PATH.split(":") else own
    words = [word for word in _FIRST_WORDS.findall(commands) if not re.fullmatch(r"python[\d.]*", word)]
    # A version manager's shim works only with the whole manager, which is not ours to show.
    return [word for word in words if not shutil.which(word, path=own) and "/shims/" not in (shutil.which(word) or "")]


def _search_path(programs: list[str]) -> dict[str, str]:
    folders = [each for each in dict.fromkeys(map(os.path.dirname, programs)) if each not in SYSTEM_PATH.split(":")]
    # A folder with a Python of its own must not hide the task's.
    last = [folder for folder in folders if shutil.which("python", path=folder)]
    first = [folder for folder in folders if folder not in last]
    return {"PATH": ":".join([*first, "$PATH", *last])} if folders else {}
