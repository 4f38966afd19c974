"""Writes docs/reference/commands.md from the command line's own help."""

from collections.abc import Iterator
from inspect import cleandoc
from pathlib import Path
from typing import Any

from typer.main import get_command

from tallycam.cli.root import COMMANDS, app

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "commands.md"
_COMMON = ("--site", "--json", "--by", "--device")
_INTRODUCTION = """# Commands

This page repeats the commands' own help.

Results go to standard output, and progress and notices to standard error. A mistake that you can correct \
exits non-zero,
with one message. `tallycam --version` prints the version, and every command takes `--help`."""


def commands(command: Any = None, name: str = "tallycam") -> Iterator[tuple[str, Any]]:
    """Every command and group by its whole name, each group before its members."""
    command = command or get_command(app)
    yield name, command
    for word, member in getattr(command, "commands", {}).items():
        if not member.hidden:
            yield from commands(member, f"{name} {word}")


def page() -> str:
    _, *all_commands = commands()
    common = {
        param.opts[0]: param
        for _, command in all_commands[::-1]
        for param in command.params
        if param.opts[0] in _COMMON
    }
    indexes = [
        _render_table(
            (heading, "Job"), [(f"[`{name}`](#tallycam-{name})", job.rstrip(".")) for name, job in jobs.items()]
        )
        for heading, jobs in COMMANDS.items()
    ]
    parts = [
        _INTRODUCTION,
        *indexes,
        _render_table(("Common option", "Meaning"), [_describe_parameter(common[option]) for option in _COMMON]),
        *(part for name, command in all_commands for part in _render_section(name, command)),
    ]
    return "\n\n".join(parts) + "\n"


def _render_section(name: str, command: Any) -> Iterator[str]:
    yield f"{'#' * (1 + name.count(' '))} {name}"
    yield _format_help(command)
    if hasattr(command, "commands"):
        return
    visible = [param for param in command.params if not param.hidden]
    arguments = [param for param in visible if param.param_type_name == "argument"]
    words = [
        *(_format_usage(argument) if argument.required else f"[{_format_usage(argument)}]" for argument in arguments),
        *(_format_usage(param) for param in visible if param.required and param not in arguments),
        *(
            f"[{param.opts[0]}]" if param.is_flag else f"[{_format_usage(param)}]"
            for param in visible
            if param.opts[0] in _COMMON
        ),
    ]
    yield f"```\n{' '.join([name, *words])}\n```"
    if rows := [_describe_parameter(param) for param in visible if param.opts[0] not in _COMMON]:
        yield _render_table(("Argument", "Meaning"), rows)


def _format_help(command: Any) -> str:
    return " ".join(cleandoc(command.help or "").split())


def _format_usage(parameter: Any) -> str:
    value = parameter.metavar or parameter.name.upper()
    if parameter.param_type_name == "argument":
        return value.removesuffix("...") + "..." * (parameter.nargs == -1)
    names = ", ".join(parameter.opts + parameter.secondary_opts)
    return names if parameter.is_flag else f"{names} {value}"


def _describe_parameter(parameter: Any) -> tuple[str, str]:
    default = parameter.default
    has_default = isinstance(default, str | int | float | Path) and not isinstance(default, bool) and default != ""
    return f"`{_format_usage(parameter)}`", f"{parameter.help}" + f" Default: `{default}`." * has_default


def _render_table(header: tuple[str, str], rows: list[tuple[str, str]]) -> str:
    lines = [header, ("---", "---"), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
