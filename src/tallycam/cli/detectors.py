"""Naming a detector that was trained in a site, for the jobs that open no site themselves."""

from pathlib import Path


def locate_face_detector(name: str | None, site: Path | None) -> str | None:
    """Replace the name of an R-CNN, also after a prefix such as `skin+`, with its file in the site."""
    if name is None:
        return None
    prefix, plus, method = name.rpartition("+")
    return f"{prefix}{plus}{_locate(method, site, faces=True)}"


def locate_road_detector(name: str | None, site: Path | None) -> str | None:
    """Replace the name of an R-CNN with its file in the site."""
    return name and _locate(name, site, faces=False)


def _locate(name: str, site: Path | None, *, faces: bool) -> str:
    if site is None:  # The job looks in the default site.
        return name
    from tallycam.learn.rcnn.model import METHODS, find_site_model

    return str(find_site_model(site, name, faces)) if name in METHODS else name
