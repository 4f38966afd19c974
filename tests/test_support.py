"""The rules that the tests themselves follow."""

import re
from pathlib import Path

import pytest

TESTS = Path(__file__).parent


def test_tests_import_neither_each_other_nor_the_benchmarks():
    outside_support = re.compile(r"^\s*(?:from|import) (?:benchmarks|tests(?!\.support))\b", re.MULTILINE)
    assert not [path.name for path in TESTS.rglob("*.py") if outside_support.search(path.read_text())]


@pytest.mark.parametrize(
    ("source", "outcome"),
    [
        ("def test(): skip_without_data('roads')", "skipped"),
        ("def test(): pytest.skip('needs a model')", "failed"),
        ("@pytest.mark.skipif(True, reason='needs a server')\ndef test(): pass", "errors"),
        ("pytest.importorskip('an_extra')", "errors"),
    ],
)
def test_only_missing_data_may_skip_a_test_in_a_strict_run(pytester, source, outcome):
    pytester.makepyfile(f"import pytest\nfrom tests.support.skips import skip_without_data\n{source}")
    result = pytester.runpytest("-p", "tests.support.skips", "--fail-on-skip")
    assert result.parseoutcomes().get(outcome) == 1
