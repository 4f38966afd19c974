"""The models that a browser can have fetched or can upload, by what they are for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tallycam.errors import MissingAssetError, TallycamError
from tallycam.faces.methods import FACE_DETECTORS, RECOGNISERS
from tallycam.nets import assets, catalogue
from tallycam.nets.catalogue import Asset
from tallycam.objects.methods import DEFAULT_MODELS
from tallycam.progress import Progress, with_progress

_PURPOSES = {
    "Attendance": (FACE_DETECTORS.default, RECOGNISERS.default),
    "Traffic counts": DEFAULT_MODELS,
    "Kiosks and doors": ("minifasnet", "face-mesh"),
}


@dataclass(frozen=True)
class ModelGroup:
    title: str
    files: dict[Asset, bool]  # whether each is on this machine
    is_standard: bool

    @property
    def missing_names(self) -> list[str]:
        return list(dict.fromkeys(asset.name for asset, is_here in self.files.items() if not is_here))


def list_model_groups() -> list[ModelGroup]:
    """The standard models by purpose, and then each of the others alone."""
    models = [asset for asset in catalogue.MODELS if asset.sha256]
    standard_names = {name for names in _PURPOSES.values() for name in names}
    others = {asset.name: (asset.name,) for asset in models if asset.name not in standard_names}
    return [
        ModelGroup(
            title, {asset: bool(assets.locate(asset)) for asset in models if asset.name in names}, title in _PURPOSES
        )
        for title, names in (_PURPOSES | others).items()
    ]


def find_models(names: Iterable[str]) -> list[Asset]:
    return [asset for name in dict.fromkeys(names) for asset in assets.find_assets(name)]


def fetch_models(models: Sequence[Asset], progress: Progress) -> list[TallycamError]:
    """It stops at the first failure and returns it, since without a network each further file would fail slowly."""
    try:
        for asset in with_progress(models, "Fetching the models", progress):
            assets.fetch(asset)
    except MissingAssetError as error:
        return [error]
    return []


def install_models(paths: Iterable[Path]) -> tuple[list[Asset], list[TallycamError]]:
    """The models that these files turned out to be, and why each other file was refused."""
    installed, errors = [], []
    for path in paths:
        try:
            installed.append(assets.install(path))
        except TallycamError as error:
            errors.append(error)
    return installed, errors
