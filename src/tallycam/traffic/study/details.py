"""The details that a study was given beside its scene file. They last through later counts."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from tallycam.errors import TallycamError
from tallycam.traffic.scene.details import DETAIL_KEYS, SurveyDetails, parse_details
from tallycam.traffic.scene.file import build_scene
from tallycam.traffic.scene.logo import read_logo
from tallycam.traffic.study.folder import CountRequest, Study


def survey_details(folder: str | PathLike[str], changes: Mapping[str, Any] | None = None) -> SurveyDetails:
    """Return the details of the study in `folder`, after any `changes` to the keys of a scene's `[survey]` table.

    None takes back an earlier change. A change sets the study's files aside, and `Corrections.export` writes new ones.
    """
    study = Study(Path(folder))
    if changes:
        with study.lock():
            request = study.request
            if (details := change_details(request.details, changes)) != request.details:
                study.save_details(details)
    return study.request.scene.details


def change_details(earlier: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """None takes back an earlier change, of a detail or of one factor. `logo` is a path, or "" for no logo."""
    details = {**earlier, **changes}
    if logo := changes.get("logo"):
        details["logo"] = read_logo(Path(logo))
    if isinstance(factors := changes.get("pcu"), Mapping):
        factors = earlier.get("pcu", {}) | {str(name).strip().lower(): pcu for name, pcu in factors.items()}
        details["pcu"] = {name: factor for name, factor in factors.items() if factor is not None}
    details = {key: value for key, value in details.items() if value is not None or key not in DETAIL_KEYS}
    return details | {"pcu": parse_details(details).get("pcu", {})}


def prepare_details(request: CountRequest, study: Study | None, changes: Mapping[str, Any]) -> CountRequest:
    """Give a new count its scene's logo, the study's earlier details and the `changes`.

    Where the scene file has been edited since, the edit replaces the earlier detail: the last change holds.
    """
    in_scene, kept = _read_scene_details(request), {}
    with suppress(TallycamError):  # The folder may be new, or its study damaged.
        if study:
            earlier = study.request
            kept = _drop_edited(earlier.details, _read_scene_details(earlier), in_scene)
    scene_logo = read_logo(Path(str(request.scene_path)).parent / in_scene.logo) if in_scene.logo else ""
    return replace(request, details=change_details(kept, changes), scene_logo=scene_logo)


def _read_scene_details(request: CountRequest) -> SurveyDetails:
    return build_scene(request.scene_text, request.scene_path, ()).details


def _drop_edited(details: Mapping[str, Any], before: SurveyDetails, after: SurveyDetails) -> dict[str, Any]:
    factors = {name: pcu for name, pcu in details.get("pcu", {}).items() if before.pcu.get(name) == after.pcu.get(name)}
    kept = {key: value for key, value in details.items() if getattr(before, key) == getattr(after, key)}
    return kept | {"pcu": factors}
