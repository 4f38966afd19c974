"""A pytest plugin: with `--fail-on-skip`, only the lack of third-party test data may skip a test."""

import pytest


class MissingTestData(pytest.skip.Exception):
    """The data's terms forbid passing it on, so a public build cannot have it."""


def skip_without_data(what):
    raise MissingTestData(f"needs {what}: see docs/benchmarks.md")


def pytest_addoption(parser):
    parser.addoption(
        "--fail-on-skip", action="store_true", help="fail a test that lacks a model, a program or an extra"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if not (call.excinfo and call.excinfo.errisinstance(MissingTestData)):
        _fail_if_skipped(report, item.config)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    _fail_if_skipped(report, collector.config)
    return report


def _fail_if_skipped(report, config):
    if report.skipped and config.getoption("--fail-on-skip"):
        report.outcome, report.longrepr = "failed", f"This test was expected to run. {report.longrepr[2]}"
