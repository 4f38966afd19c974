"""The details of the report of one of the site's studies. Until its first count ends, they wait in a file."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w
from filelock import FileLock

from tallycam.admin.studies.catalogue import SiteStudy
from tallycam.errors import TallycamError, file_errors
from tallycam.files import atomic_write
from tallycam.traffic.results.survey import vehicle_classes
from tallycam.traffic.scene.details import SurveyDetails, split_settings
from tallycam.traffic.scene.file import build_scene
from tallycam.traffic.scene.scene import Scene
from tallycam.traffic.study import details as study_details
from tallycam.traffic.study.folder import Study

_WAITING_FILE = "details.json"


def read_details(study: SiteStudy) -> SurveyDetails:
    return _read_scene(study).details


def list_factors(study: SiteStudy) -> dict[str, float]:
    return vehicle_classes.list_factors(_read_scene(study))


def change_details(study: SiteStudy, changes: Mapping[str, Any]) -> None:
    """`pcu` may be the form's list of `class = factor` lines, of which only those that were edited are stored."""
    if "logo" in changes:  # A path would be read from the server's disk.
        raise TallycamError("Upload the logo as a file.")
    if isinstance(text := changes.get("pcu"), str):
        shown, typed = list_factors(study), split_settings(filter(str.strip, text.splitlines()), "truck = 2.3")
        edited = {name: factor for name, factor in typed.items() if name not in shown or factor != f"{shown[name]:g}"}
        changes = {**changes, "pcu": dict.fromkeys(shown.keys() - typed.keys()) | edited}
    _store_changes(study, changes)


def change_logo(study: SiteStudy, path: Path | None) -> None:
    _store_changes(study, {"logo": path or ""})


def pass_to_results(study: SiteStudy) -> None:
    """Give the details that were waiting to the study's results, if it has any."""
    path, results = study.folder / _WAITING_FILE, Study(study.results_folder)
    with _lock(study):
        if path.exists() and results.exists:
            with results.lock():
                results.save_details(_read_waiting(study))
            with file_errors(path, "deleted"):
                path.unlink()


def _store_changes(study: SiteStudy, changes: Mapping[str, Any]) -> None:
    with _lock(study):
        pass_to_results(study)
        if Study(study.results_folder).exists:
            study_details.survey_details(study.results_folder, changes)
        else:
            waiting = study_details.change_details(_read_waiting(study), changes)
            with atomic_write(study.folder / _WAITING_FILE) as draft:
                draft.write_text(json.dumps(waiting))


def _read_scene(study: SiteStudy) -> Scene:
    with _lock(study):
        pass_to_results(study)
        if (results := Study(study.results_folder)).exists:
            return results.request.scene
        scene = build_scene(tomli_w.dumps(study.scene) or None, str(study.scene_path), ())
        return replace(scene, details=scene.details.override(_read_waiting(study)))


def _read_waiting(study: SiteStudy) -> dict[str, Any]:
    with file_errors(path := study.folder / _WAITING_FILE, "read"):
        return dict(json.loads(path.read_bytes())) if path.exists() else {}


@contextmanager
def _lock(study: SiteStudy) -> Iterator[None]:
    """The first count may end while someone saves the details. One thread may take the lock twice."""
    with file_errors(study.folder, "written"):
        study.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(study.folder / ".details.lock", is_singleton=True):
        yield
