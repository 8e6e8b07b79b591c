"""Makes a command's flags from the fields of `Settings` and `ProjectOptions`, where each is declared.

Those are imported only once a command is chosen, so that `waggle --help` stays quick.
"""

import inspect
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, get_type_hints

import typer
from typer.core import TyperCommand

from waggle.config.flags import Flag, declared_flags, flag_name

EVERY_SETTING = "*"
PROJECT = "waggle.project"
"""Stands among the names of settings for the flags that describe a project. Their values go to `context.meta`."""


def with_settings(
    *names: str, but: tuple[str, ...] = (), defaults: Mapping[str, str] = {}, **reworded: str
) -> type[TyperCommand]:
    """Return a class for `app.command(cls=...)`. The command finds the flags that were given in `context.obj`.

    `reworded` names more settings, each with its help text in this command, and `defaults` gives some of them a value
    that only a flag overrides. `but` leaves out some of a project's flags.
    """

    class Command(TyperCommand):
        @cached_property
        def of_settings(self) -> list[Any]:
            from waggle.config.settings import Settings

            parameters = []
            for name, flag in declared_flags(Settings).items():
                usual = Settings.model_fields[name].default
                if name in reworded:
                    text = Flag(flag.metavar, reworded[name]).described(defaults.get(name))
                elif name in names or EVERY_SETTING in names:
                    text = flag.described(usual)
                else:
                    continue
                # The value stays text, so that `Settings` parses it as it parses waggle.toml.
                parameters.append(_parameter(name, flag.metavar, text, usual, str))
            return _options(parameters)

        @cached_property
        def of_a_project(self) -> list[Any]:
            from waggle.config.project_flags import ProjectOptions

            if PROJECT not in names:
                return []
            types = get_type_hints(ProjectOptions)
            parameters = []
            for name, flag in declared_flags(ProjectOptions).items():
                if name not in but:
                    usual = getattr(ProjectOptions, name)
                    parameters.append(_parameter(name, flag.metavar, flag.described(usual), usual, types[name]))
            return _options(parameters)

        def get_params(self, ctx: Any) -> list[Any]:
            return [*self.of_a_project, *self.of_settings, *super().get_params(ctx)]

        def invoke(self, ctx: Any) -> Any:
            from waggle.config.project_flags import ProjectOptions

            ctx.obj = {**defaults, **_take_given(ctx.params, self.of_settings)}
            ctx.meta[PROJECT] = ProjectOptions(**_take_given(ctx.params, self.of_a_project))
            return super().invoke(ctx)

    return Command


def _take_given(values: dict[str, Any], options: list[Any]) -> dict[str, Any]:
    taken = {option.name: values.pop(option.name) for option in options}
    return {name: value for name, value in taken.items() if value is not None and value != ()}


def _parameter(name: str, metavar: str, text: str, default: object, kind: Any) -> inspect.Parameter:
    """Return a flag that is None unless it is given. It takes a `kind`, unless its default is a bool or a tuple."""
    if isinstance(default, bool):
        kind = bool
    elif default == ():
        kind = list[str]
    option = typer.Option(flag_name(name), metavar=metavar or None, help=text, show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


def _options(parameters: list[inspect.Parameter]) -> list[Any]:
    # Typer makes options only from a function's signature.
    def stand_in() -> None: ...

    stand_in.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command()(stand_in)
    return typer.main.get_command(app).params
