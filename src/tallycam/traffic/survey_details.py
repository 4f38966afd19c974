"""Reading and changing the details of a study's report. No video is tracked for it."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from tallycam.traffic.scene.details import SurveyDetails
from tallycam.traffic.study.details import change_details
from tallycam.traffic.study.folder import Study


def survey_details(folder: str | PathLike[str], changes: Mapping[str, Any] | None = None) -> SurveyDetails:
    """Return the details of the study in `folder`, after any `changes` to the keys of a scene's `[survey]` table.

    None takes back an earlier change. A change removes the study's files, and `Corrections.export` writes them again.
    """
    study = Study(Path(folder))
    if changes:
        with study.lock():
            request = study.request
            if (details := change_details(request, changes).details) != request.details:
                study.save_details(details)
    return study.request.scene.details
