"""What a plain install can do. Every package that `pip install .` would not bring is hidden from a child process."""

import json
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import tallycam

PYPROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
# These modules are imported only after `require_extra` has found PyTorch or Ray.
MODULES_OF_EXTRAS = ("tallycam.learn.jde.", "tallycam.traffic.cluster.")


def list_distributions(requirements):
    """The names of the required distributions and of all that they require in turn."""
    pending, visited = [(Requirement(text), "") for text in requirements], set()
    while pending:
        requirement, parent_extra = pending.pop()
        if requirement.marker and not requirement.marker.evaluate({"extra": parent_extra}):
            continue
        for extra in ("", *requirement.extras):
            if (key := (canonicalize_name(requirement.name), extra)) not in visited:
                visited.add(key)
                pending += [(Requirement(text), extra) for text in metadata.requires(requirement.name) or ()]
    return {name for name, _ in visited}


@pytest.fixture(scope="module")
def plain_distributions():
    return list_distributions(PYPROJECT["project"]["dependencies"]) | {"tallycam"}


@pytest.fixture(scope="module")
def run_plain(plain_distributions):
    hidden = [
        module
        for module, names in metadata.packages_distributions().items()
        if plain_distributions.isdisjoint(map(canonicalize_name, names))
    ]
    assert "pytest" in hidden

    def run(code, *arguments):
        script = f"import sys\nfor name in {hidden}: sys.modules.setdefault(name, None)\n{code}"
        return subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)

    return run


def test_the_large_packages_are_not_in_a_plain_install(plain_distributions):
    assert plain_distributions.isdisjoint({"matplotlib", "pandas", "ray", "scikit-learn", "scipy", "torch"})


@pytest.mark.slow
def test_every_module_imports(run_plain):
    package = Path(tallycam.__file__).parent
    names = [".".join(path.relative_to(package.parent).with_suffix("").parts) for path in package.rglob("*.py")]
    skipped = (*MODULES_OF_EXTRAS, "tallycam.__main__", "tallycam.store.migrations.")
    names = [name.removesuffix(".__init__") for name in names if not name.startswith(skipped)]
    result = run_plain("import importlib\nfor name in sys.argv[1:]: importlib.import_module(name)", *names)
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
def test_the_demo_takes_a_roll_and_writes_a_study(run_plain, need, tmp_path):
    need("yunet", "sface", "crew-photo", "crew-portraits")
    result = run_plain("from tallycam.cli import main; main()", "demo", "--out", tmp_path, "--json")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["roll"]["present"]
    assert 'class="chart"' in (tmp_path / "study/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("module", "arguments"),
    [
        ("motmetrics", "evaluate tracks truth.txt tracks.txt"),
        ("scipy", "cluster photos"),
        ("sklearn", "gender train labels.csv --out model.npz --classifier svm"),
        ("sklearn", "rcnn train ."),
    ],
)
def test_a_command_that_needs_the_research_extra_names_it(command, monkeypatch, tmp_path, module, arguments):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.chdir(tmp_path)
    Path("boxes.csv").write_text("image,left,top,width,height\na.jpg,0,0,50,50\n")
    assert 'pip install ".[research]"' in command(*arguments.split(), fails=True).err
