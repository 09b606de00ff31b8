"""Gives a command one option for each field of its settings, so that a flag is defined in one place."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

import typer
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from podfit.api.times import format_duration
from podfit.errors import PodfitError
from workers.runtime.settings.base import Flags, to_seconds

Command = Callable[..., None]

_SWITCH_VALUES = {"true": "--", "false": "--no-"}
_switches: set[str] = set()


def with_settings(*common: str) -> Callable[[Command], Command]:
    """The command's parameter `settings` says by its type which flags to add. `--help` shows only the `common` ones."""

    def decorate(command: Command) -> Command:
        model: type[Flags] = get_type_hints(command)["settings"]
        own = [each for each in inspect.signature(command).parameters.values() if each.name != "settings"]

        @functools.wraps(command)
        def run(help_all: bool = False, **given: Any) -> None:
            flags = {name: value for name in model.model_fields if (value := given.pop(name)) is not None}
            command(settings=_validated(model, flags), **given)

        options = (_option(name, field, hidden=name not in common) for name, field in model.model_fields.items())
        parameters = [*own, *options, *([_help_all()] if model.model_fields.keys() - set(common) else [])]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def with_go_switches(arguments: list[str]) -> list[str]:
    """Accepts `--flag=false`, as the flags of Katalyst and the standard VPA are written."""

    def rewritten(argument: str) -> str:
        name, _, value = argument.removeprefix("--").partition("=")
        prefix = _SWITCH_VALUES.get(value.lower())
        return prefix + name if prefix and name in _switches else argument

    return [rewritten(argument) for argument in arguments]


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def default_of(field: FieldInfo) -> str:
    default = field.get_default(call_default_factory=True)
    if _is_duration(field):
        return format_duration(default) if isinstance(default, int | float) else str(default)
    if isinstance(default, bool):
        return str(default).lower()
    return ",".join(default) if isinstance(default, tuple) else str(default or "" if default != 0 else 0)


def _is_duration(field: FieldInfo) -> bool:
    return any(getattr(each, "func", None) is to_seconds for each in field.metadata)


def _help_all() -> inspect.Parameter:
    def show(context: typer.Context, asked: bool) -> None:
        if asked:
            for parameter in context.command.params:
                parameter.hidden = False  # type: ignore[attr-defined]
            print(context.get_help())
            raise typer.Exit

    option = typer.Option(False, "--help-all", callback=show, is_eager=True, help="Show every flag.")
    return inspect.Parameter("help_all", inspect.Parameter.KEYWORD_ONLY, default=option, annotation=bool)


def _option(name: str, field: FieldInfo, *, hidden: bool) -> inspect.Parameter:
    flag, switch = flag_of(name), field.annotation is bool
    if switch:
        _switches.add(flag[2:])
    option = typer.Option(
        None,
        f"{flag}/--no-{flag[2:]}" if switch else flag,
        help=field.description,
        hidden=hidden,
        show_default=default_of(field) or False,
        metavar=None if switch else "DURATION" if _is_duration(field) else "VALUE",
    )
    annotation = bool | None if switch else str | None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=annotation)


def _validated(model: type[Flags], flags: dict[str, Any]) -> Flags:
    try:
        return model(**flags)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        if not first["loc"]:
            raise PodfitError(cause) from error
        name = str(first["loc"][0])
        raise PodfitError(f"{flag_of(name) if name in flags else f'PODFIT_{name.upper()}'}: {cause}") from error
