"""How label files name their photos, and where those photos are."""

from pathlib import Path

IMAGE_COLUMN = {"id": ["image file filename photo path"]}


def default_image_folder(labels: Path) -> Path:
    return labels.with_name("images") if labels.with_name("images").is_dir() else labels.parent


def image_path(folder: Path, name: str) -> Path:
    """Labels that were made on Windows have backslashes."""
    return folder / name.replace("\\", "/")
