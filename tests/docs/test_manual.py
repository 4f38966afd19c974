"""The manual is whole, and says nothing of commands or pages that do not exist."""

import re
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

import tallycam
from tallycam.attendance.policy import Policy, setting_label
from tallycam.live.config import WatchConfig
from tallycam.manual.pages import make_anchor
from tallycam.traffic.scene import file as scene_file
from tools import commands

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text("utf-8") for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])}
COMMANDS = dict(commands.commands())
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def page(name):
    return PAGES[ROOT / "docs" / name]


def lacking(names, text):
    return [name for name in names if f"`{name}`" not in text]


def test_every_command_and_option_has_help():
    silent = [name for name, command in COMMANDS.items() if not command.help]
    silent += [
        f"{name} {param.name}" for name, command in COMMANDS.items() for param in command.params if not param.help
    ]
    assert silent == []


def test_the_command_reference_is_current():
    assert page("reference/commands.md").splitlines() == commands.page().splitlines(), "Run `make docs`."


def test_examples_use_commands_and_options_that_exist():
    unknown = []
    for path, text in PAGES.items():
        code = [*(block for _, block in FENCED.findall(text)), *re.findall(r"`([^`]+)`", FENCED.sub("", text))]
        for line in re.findall(r"(?<![\w/.-])(?<!import )tallycam [a-z][^#|>\n]*", "\n".join(code)):
            name, *words = line.split()
            while words and hasattr(COMMANDS[name], "commands") and re.fullmatch(r"[a-z][a-z-]*", words[0]):
                name += f" {words.pop(0)}"
                assert name in COMMANDS, f"{path.name}: {line}"
            known = {option for param in COMMANDS[name].params for option in param.opts + param.secondary_opts}
            unknown += [f"{path.name}: {line}" for word in re.findall(r" (--[\w-]+)", line) if word not in known]
    assert unknown == []


def test_every_variable_and_extra_is_documented():
    def variables(*folders):
        files = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
        return {name for path in files for name in re.findall(r'"(TALLYCAM_[A-Z_]+)"', path.read_text("utf-8"))}

    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert (
        lacking([*variables("src"), *extras], page("reference/settings.md") + page("administrators/installing.md"))
        == []
    )
    assert [name for name in variables("tests", "benchmarks") if name not in "".join(PAGES.values())] == []


def test_every_setting_of_the_register_is_documented():
    assert (
        lacking([setting_label(field.name) for field in fields(Policy)], page("reference/register-settings.md")) == []
    )


def test_every_key_of_the_cameras_file_is_documented():
    def keys(kind):
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            return {key for name, field in kind.model_fields.items() for key in (name, *keys(field.annotation))}
        return {key for part in get_args(kind) for key in keys(part)}

    text = page("reference/cameras-file.md").replace("`[", "`").replace("]`", "`")
    in_examples = re.findall(r"\w+", "".join(block for kind, block in FENCED.findall(text) if kind == "toml"))
    assert "relay_pin" in keys(WatchConfig) and lacking(keys(WatchConfig) - {"name", *in_examples}, text) == []


def test_the_example_scene_is_valid_and_has_every_key(tmp_path):
    example = next(block for kind, block in FENCED.findall(page("reference/scene-file.md")) if kind == "toml")
    assert scene_file.parse_scene(example, tmp_path / "scene.toml").lines
    assert set(tomllib.loads(example)) == set(scene_file._KEYS)


def test_every_public_name_is_documented():
    assert lacking(tallycam.__all__, page("developers/python.md")) == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_no_link_is_dead(path):
    def anchors(text):
        headings = re.findall(r"^#+ (.+)", FENCED.sub("", text), re.MULTILINE)
        return set(map(make_anchor, headings))

    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCED.sub("", PAGES[path])):
        target = (path.parent / file).resolve() if file else path
        assert target.exists() and (not anchor or anchor in anchors(PAGES[target])), f"{file}#{anchor}"


def test_every_benchmark_is_listed_and_every_one_that_is_named_exists():
    runnable = {path.stem for path in ROOT.glob("benchmarks/*.py") if "__main__" in path.read_text("utf-8")}
    assert lacking(runnable, page("developers/benchmarks.md")) == []
    assert set(re.findall(r"-m benchmarks\.([a-z_]+)", "".join(PAGES.values()))) <= runnable


def test_the_architecture_names_only_files_that_exist():
    paths = re.findall(r"`(\w+(?:/\w+)+\.py)`", (ROOT / "docs/developers/architecture.md").read_text())
    assert len(paths) > 30 and not [path for path in paths if not (ROOT / "src/tallycam" / path).exists()]
