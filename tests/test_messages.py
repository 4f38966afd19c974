"""Each interface gets its own hint, and no page shows an option, a command or a TOML key."""

import ast
import copy
import json
import pickle
import re
from pathlib import Path

import pytest

import tallycam
from tallycam.errors import FileError, MissingMethodError, TallycamError
from tallycam.messages import Hint, Interface, Message, Term, join_messages, render
from tallycam.web.messages import page_text

SOURCE = Path(tallycam.__file__).parent
MODULES = {path: ast.parse(path.read_text("utf-8")) for path in SOURCE.rglob("*.py")}
OPTION = r"(?<![\w-])--[a-z]"
NOT_FOR_A_PAGE = re.compile(rf"{OPTION}|`|\btallycam [a-z]+ |\[\[|\[[a-z.]+\]|\b[a-z]+_[a-z_]+\b")
CODE = re.compile(r"\b(SELECT|SET|SHOW|WHERE|IS NOT NULL|PRAGMA|PathLike|to_char)\b| = |\{\{ ")
# These describe the HTTP API or COCO files to their authors, are a note in a study's folder, or are no sentences.
EXEMPT = (
    "Send `Authorization",
    "`name` is one of",
    "Ask with `as_json`",
    "Keys of a scene's `survey` table",
    "run: tallycam correct export FOLDER",
    "id time video video_s",
    "list of image_id",
    "no file_name",
)

TWINS = Message("is enrolled", Hint(cli="Add --twins", web="Tick “Twins”", python="Pass `twins=True`"))


def literals(node):
    """Yield each string that a page could show, with the values of an f-string left out."""
    match node:
        case ast.Expr(value=ast.Constant()) | ast.Call(func=ast.Attribute(value=ast.Name(id="re"), attr="compile")):
            return
        case ast.Call(func=ast.Name(id="Hint")):
            children = [keyword.value for keyword in node.keywords if keyword.arg == "web"]
        case ast.Call(func=ast.Name(id="Term")):
            children = [*node.args[1:], *(keyword.value for keyword in node.keywords)]
        case ast.Constant(value=str(text)):
            yield node.lineno, text
            return
        case _:
            children = ast.iter_child_nodes(node)
    for child in children:
        yield from literals(child)


def test_only_a_hint_for_another_interface_names_an_option_a_command_or_a_key():
    offenders = [
        f"{path.relative_to(SOURCE)}:{line}: {text}"
        for path, module in MODULES.items()
        if not path.is_relative_to(SOURCE / "cli")
        for line, text in literals(module)
        if " " in text and NOT_FOR_A_PAGE.search(text) and not CODE.search(text)
        if not any(exempt in text for exempt in EXEMPT)
    ]
    assert not offenders, "\n".join(offenders)


def test_no_template_or_script_names_an_option_or_a_command_that_a_page_can_replace():
    needs_the_server = ("<code>tallycam serve</code>", "<code>tallycam watch</code>")
    for path in [*SOURCE.rglob("*.html"), *SOURCE.rglob("*.js")]:
        text = re.sub(r"(?s)<style>.*?</style>", "", path.read_text("utf-8"))
        for command in needs_the_server:
            text = text.replace(command, "")
        assert not re.search(r"\s--[a-z][a-z-]*(?![a-z:-])|\btallycam [a-z]|cameras\.toml", text), path


def test_a_caught_error_is_passed_on_as_its_message_so_that_its_hints_survive():
    errors = {"TallycamError", "FileError", "MissingAssetError", "MissingMethodError"}
    offenders = [
        f"{path.relative_to(SOURCE)}:{node.lineno}"
        for path, module in MODULES.items()
        for handler in ast.walk(module)
        if isinstance(handler, ast.ExceptHandler) and handler.name and ast.unparse(handler.type) in errors
        for node in ast.walk(handler)
        if (isinstance(node, ast.FormattedValue) and ast.unparse(node.value) == handler.name)
        or (isinstance(node, ast.Call) and ast.unparse(node) == f"str({handler.name})")
    ]
    assert not offenders, "\n".join(offenders)


@pytest.mark.parametrize(
    ("interface", "text"),
    [
        (Interface.CLI, "Skipped a.jpg: is enrolled. Add --twins; relay_pin"),
        (Interface.WEB, "Skipped a.jpg: is enrolled. Tick “Twins”; the relay's pin"),
        (Interface.PYTHON, "Skipped a.jpg: is enrolled. Pass `twins=True`; relay_pin"),
        (Interface.FILE, "Skipped a.jpg: is enrolled; relay_pin"),
    ],
)
def test_hints_survive_nesting_copying_and_a_trip_between_processes(interface, text):
    error = pickle.loads(pickle.dumps(FileError(Path("a.jpg"), TWINS)))
    key = Message(Term("relay_pin", "the relay's pin"))
    message = join_messages("; ", [Message("Skipped ", error.message), key])
    assert render(copy.deepcopy(message), interface) == text


def test_a_hint_for_the_command_line_alone_also_reaches_python_but_no_page():
    message = Message("There is no box.", Hint(cli="`tallycam box list` shows them."))
    assert render(message, Interface.PYTHON) == message and render(message, Interface.WEB) == "There is no box."


def test_a_notice_is_a_string_and_an_error_speaks_python():
    assert json.dumps([TWINS]) == '["is enrolled. Add --twins"]'
    assert str(TallycamError(TWINS)) == "is enrolled. Pass `twins=True`"
    missing = MissingMethodError("It is missing.", "detector", ("mtcnn",))
    assert str(missing).endswith("detector='mtcnn'.") and missing.message.endswith("--detector mtcnn.")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".scratch/x1/s017/a.jpg", "s017/a.jpg"),
        ("studies/3/videos/a.mp4", "a.mp4"),
        ("studies/3/results", "results"),
        ("", "the site"),
    ],
)
def test_a_page_shows_no_path_of_the_server(tmp_path, path, text):
    assert page_text(f"{tmp_path / path}: and {tmp_path / path}.", tmp_path) == f"{text}: and {text}."


def test_a_name_that_looks_like_an_option_stays_as_the_user_wrote_it(tmp_path):
    assert page_text("There is no course 'x --at'.", tmp_path) == "There is no course 'x --at'."
