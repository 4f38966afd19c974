"""The queue of studies that wait to be counted. It is the `state` column of their table, so it survives a restart."""

from dataclasses import replace
from typing import Any

from sqlalchemy import update

from tallycam.admin.studies.catalogue import (
    ACTIVE_STATES,
    SiteStudy,
    StudyOptions,
    StudyState,
    change_study,
    read_studies,
)
from tallycam.admin.studies.drafts import discard_draft
from tallycam.errors import TallycamError
from tallycam.store.site import Site
from tallycam.store.web_tables import studies


def queue_count(site: Site, study: SiteStudy, scene: dict[str, Any] | None, options: StudyOptions | None) -> None:
    """Save the scene and the options, and queue the count. None keeps the study's own."""
    counted_scene = study.scene if scene is None else scene
    study.scene_to_toml(counted_scene)
    options = study.validate_options(options or study.options)
    if replace(study, options=options).lacks_rate:
        raise TallycamError("A video states no frame rate. Give it under “Videos”, in “Times”.")
    with site.writing() as db:
        change_study(db, study, "queued", scene=counted_scene, options=options.model_dump())
    if scene is not None:
        discard_draft(study)


def cancel_count(site: Site, study: SiteStudy) -> None:
    if study.state in ACTIVE_STATES:
        with site.writing() as db:
            change_study(db, study, "draft")


def read_queue(site: Site) -> list[SiteStudy]:
    """The studies that are queued or running, oldest first."""
    with site.reading() as db:
        return read_studies(db, site, studies.c.state.in_(ACTIVE_STATES))


def is_still_queued(site: Site, study: SiteStudy) -> bool:
    """False once it has been changed, cancelled or deleted."""
    return any((queued.id, queued.changed_at) == (study.id, study.changed_at) for queued in read_queue(site))


def record_state(site: Site, study: SiteStudy, state: StudyState, error: str | None = None) -> bool:
    """Returns False, and records nothing, if the study has been changed or deleted since it was read."""
    if_unchanged = update(studies).filter_by(id=study.id, changed_at=study.changed_at)
    with site.writing() as db:
        return bool(db.execute(if_unchanged.values(state=state, error=error)).rowcount)
