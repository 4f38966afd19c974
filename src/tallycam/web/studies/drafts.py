"""A drawing that has not been counted yet. It may be unfinished, so it is kept apart from the scene that is counted."""

import json
from contextlib import suppress
from typing import Any

from tallycam.errors import blaming
from tallycam.files import replacing
from tallycam.web.studies.catalogue import WebStudy


def read_draft(study: WebStudy) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(study.draft_path.read_bytes()))
    return None


def keep_draft(study: WebStudy, scene: dict[str, Any]) -> None:
    if scene == study.scene:
        discard_draft(study)
    else:
        with replacing(study.draft_path) as file:
            file.write_text(json.dumps(scene))


def discard_draft(study: WebStudy) -> None:
    with blaming(study.draft_path, "deleted"):
        study.draft_path.unlink(missing_ok=True)
