"""The list of commands, and the site that each of them is given."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tallycam.cli.commands
from tallycam.cli.root import COMMANDS

FOLDER = Path(tallycam.cli.commands.__file__).parent
NAMES = [name for summaries in COMMANDS.values() for name in summaries]


def test_each_command_is_in_the_file_of_its_name():
    assert {path.stem for path in FOLDER.glob("[!_]*.py")} == {name.replace("-", "_") for name in NAMES}


def test_help_lists_every_command_under_a_heading(command):
    lines = command("--help").out.splitlines()
    assert all(f"{heading}:" in lines for heading in COMMANDS)
    assert set(NAMES) <= {line.split()[0] for line in lines if line.startswith("  ")}


def test_a_mistyped_command_gets_a_suggestion_and_none_gets_an_error(command):
    assert "Did you mean 'roll'" in command("rol", fails=True).err
    assert "Missing command" in command("--site", "x", fails=True).err
    assert command("--version").out.startswith("tallycam ")


def test_a_command_imports_no_other_command():
    code = (
        "import sys; from tallycam.cli import app; app(['log', '--help'], standalone_mode=False);"
        "print([name for name in sys.modules if name.startswith('tallycam.cli.commands.')])"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert output.endswith("['tallycam.cli.commands.log']\n")


@pytest.mark.parametrize(
    "line", ["--site {site} room add A1", "room add A1 --site {site}", "--site {other} room add A1 --site {site}"]
)
def test_the_site_may_come_before_or_after_the_command_and_stays_out_of_the_environment(command, tmp_path, line):
    default, site, other = os.environ["TALLYCAM_SITE"], tmp_path / "chosen", tmp_path / "other"
    command(*(word.format(site=site, other=other) for word in line.split()))
    assert "A1" in command("room", "list", "--site", site).out
    assert os.environ["TALLYCAM_SITE"] == default and not Path(default).exists() and not other.exists()


def test_no_command_declares_a_parameter_that_it_does_not_use():
    unused = [
        f"{path.stem}.{function.name}: {parameter.arg}"
        for path in FOLDER.glob("*.py")
        for function in ast.parse(path.read_text("utf-8")).body
        if isinstance(function, ast.FunctionDef)
        for parameter in function.args.args
        if parameter.arg not in {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    ]
    assert unused == []


def test_a_command_that_uses_no_site_still_accepts_one(command, tmp_path):
    error = command("frame", tmp_path / "none.mp4", "--out", tmp_path / "a.png", "--site", tmp_path, fails=True).err
    assert "none.mp4" in error


def test_the_chosen_site_reaches_the_service_unit_and_the_search_for_a_trained_detector(command, tmp_path):
    site = tmp_path / "chosen"
    unit = command("--site", site, "camera", "service").out
    assert f"TALLYCAM_SITE={site}" in unit and str(site / "cameras.toml") in unit

    faces = ("faces", tmp_path / "a.jpg", "--detector", "skin+rcnn", "--site", site)
    (tmp_path / "a.jpg").touch()
    assert "has not been trained" in command(*faces, fails=True).err
    (site / "detectors").mkdir(parents=True)
    (model := site / "detectors" / "rcnn-faces.npz").write_text("damaged")
    assert str(model) in command(*faces, fails=True).err
