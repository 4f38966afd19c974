"""Writes docs/commands.md from the command line's own help."""

from collections.abc import Iterator
from inspect import cleandoc
from pathlib import Path
from typing import Any

from typer.main import get_command

from tallycam.cli.root import COMMANDS, app

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
_COMMON = ("--site", "--json", "--by", "--device")
_INTRODUCTION = """# Commands

<!-- `make docs` writes this page from the commands' own help. -->

Results go to standard output, and progress and notices to standard error. A mistake that you can mend exits non-zero,
with one message. `tallycam --version` prints the version, and every command takes `--help`."""


def commands(command: Any = None, name: str = "tallycam") -> Iterator[tuple[str, Any]]:
    """Every command and group by its whole name, each group before its members."""
    command = command or get_command(app)
    yield name, command
    for word, member in getattr(command, "commands", {}).items():
        if not member.hidden:
            yield from commands(member, f"{name} {word}")


def page() -> str:
    _, *every = commands()
    common = {
        param.opts[0]: param for _, command in every[::-1] for param in command.params if param.opts[0] in _COMMON
    }
    indexes = [
        _table((heading, "Job"), [(f"[`{name}`](#tallycam-{name})", job.rstrip(".")) for name, job in jobs.items()])
        for heading, jobs in COMMANDS.items()
    ]
    parts = [
        _INTRODUCTION,
        *indexes,
        _table(("Common option", "Meaning"), [_row(common[option]) for option in _COMMON]),
        *(part for name, command in every for part in _section(name, command)),
    ]
    return "\n\n".join(parts) + "\n"


def _section(name: str, command: Any) -> Iterator[str]:
    yield f"{'#' * (1 + name.count(' '))} {name}"
    yield _help(command)
    if hasattr(command, "commands"):
        return
    shown = [param for param in command.params if not param.hidden]
    arguments = [one for one in shown if one.param_type_name == "argument"]
    words = [
        *(_spelt(argument) if argument.required else f"[{_spelt(argument)}]" for argument in arguments),
        *(_spelt(one) for one in shown if one.required and one not in arguments),
        *(f"[{one.opts[0]}]" if one.is_flag else f"[{_spelt(one)}]" for one in shown if one.opts[0] in _COMMON),
    ]
    yield f"```\n{' '.join([name, *words])}\n```"
    if own := [_row(one) for one in shown if one.opts[0] not in _COMMON]:
        yield _table(("Argument", "Meaning"), own)


def _help(command: Any) -> str:
    return " ".join(cleandoc(command.help or "").split())


def _spelt(parameter: Any) -> str:
    value = parameter.metavar or parameter.name.upper()
    if parameter.param_type_name == "argument":
        return value.removesuffix("...") + "..." * (parameter.nargs == -1)
    names = ", ".join(parameter.opts + parameter.secondary_opts)
    return names if parameter.is_flag else f"{names} {value}"


def _row(parameter: Any) -> tuple[str, str]:
    default = parameter.default
    has_default = isinstance(default, str | int | float | Path) and not isinstance(default, bool) and default != ""
    return f"`{_spelt(parameter)}`", f"{parameter.help}" + f" Default: `{default}`." * has_default


def _table(header: tuple[str, str], rows: list[tuple[str, str]]) -> str:
    lines = [header, ("---", "---"), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
