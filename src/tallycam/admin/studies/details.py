"""The details of the report of one of the site's studies."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tallycam.admin.studies.catalogue import SiteStudy
from tallycam.errors import TallycamError
from tallycam.traffic.results.survey import vehicle_classes
from tallycam.traffic.scene.details import SurveyDetails, split_settings
from tallycam.traffic.study.details import survey_details
from tallycam.traffic.study.folder import Study


def read_details(study: SiteStudy) -> SurveyDetails:
    return survey_details(study.results_folder)


def list_factors(study: SiteStudy) -> dict[str, float]:
    return vehicle_classes.list_factors(Study(study.results_folder).request.scene)


def change_details(study: SiteStudy, changes: Mapping[str, Any]) -> None:
    """`pcu` may be the form's list of `class = factor` lines, of which only those that were edited are stored."""
    if "logo" in changes:  # A path would be read from the server's disk.
        raise TallycamError("Upload the logo as a file.")
    if isinstance(text := changes.get("pcu"), str):
        shown, typed = list_factors(study), split_settings(filter(str.strip, text.splitlines()), "truck = 2.3")
        edited = {name: factor for name, factor in typed.items() if name not in shown or factor != f"{shown[name]:g}"}
        changes = {**changes, "pcu": dict.fromkeys(shown.keys() - typed.keys()) | edited}
    survey_details(study.results_folder, changes)


def change_logo(study: SiteStudy, path: Path | None) -> None:
    survey_details(study.results_folder, {"logo": path or ""})
