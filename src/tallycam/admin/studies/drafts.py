"""A drawing that has not been counted yet. It may be unfinished, so it is kept apart from the scene that is counted."""

import json
from contextlib import suppress
from typing import Any

from tallycam.admin.studies.catalogue import SiteStudy
from tallycam.errors import file_errors
from tallycam.files import atomic_write


def read_draft(study: SiteStudy) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(study.draft_path.read_bytes()))
    return None


def save_draft(study: SiteStudy, scene: dict[str, Any]) -> None:
    if scene == study.scene:
        discard_draft(study)
    else:
        with atomic_write(study.draft_path) as file:
            file.write_text(json.dumps(scene))


def discard_draft(study: SiteStudy) -> None:
    with file_errors(study.draft_path, "deleted"):
        study.draft_path.unlink(missing_ok=True)
