"""A site's face detector and recogniser. Its templates can be read only by the recogniser that made them."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection, select

from tallycam.errors import MissingAssetError, MissingMethodError, TallycamError
from tallycam.faces.detector import FaceDetector
from tallycam.faces.methods import RECOGNISERS, face_detectors
from tallycam.faces.recogniser import Recogniser, TrainableRecogniser
from tallycam.messages import Hint, Message
from tallycam.nets.assets import model_hashes
from tallycam.progress import Progress, ignore_progress
from tallycam.settings import DEFAULT_DEVICE
from tallycam.store.changes import changing
from tallycam.store.rows import read_fact, write_fact
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import templates
from tallycam.store.templates import load_gallery, read_learned, recompute_templates, write_learned
from tallycam.store.vault import Vault


@dataclass(frozen=True)
class FaceModels:
    detector: FaceDetector
    recogniser: Recogniser

    @classmethod
    def load(cls, site: Site, detector: str | None, recogniser: str | None, device: str) -> Self:
        """Load the methods that are named, or else the site's own, or else the defaults."""
        with site.reading() as db:
            site_detector, fingerprint = read_fact(db, "detector"), _read_site_recogniser(db)
        with ThreadPoolExecutor(1) as pool:  # The two load in parallel.
            detector_future = pool.submit(face_detectors(site.folder).make, detector or site_detector, device)
            try:
                loaded_recogniser = RECOGNISERS.make(recogniser or fingerprint.get("name"), device)
            except MissingMethodError as error:
                detector_future.result()  # If both are missing, the detector is reported first.
                if fingerprint:  # No other method can read this site's templates.
                    raise MissingAssetError(error.cause) from error
                raise
        models = cls(detector_future.result(), loaded_recogniser)
        models._check_recogniser(fingerprint)
        if isinstance(models.recogniser, TrainableRecogniser):
            with site.reading() as db:
                if learned := read_learned(db, site.vault, models.recogniser.name):
                    models.recogniser.load_state(learned)
                else:
                    models.recogniser.learn(load_gallery(db, site.vault).templates, 0)
        return models

    @property
    def hashes(self) -> dict[str, str]:
        return model_hashes([*self.detector.models, *self.recogniser.models])

    def bind_to_site(self, db: Connection) -> None:
        """Record or check the site's methods. Call this in any transaction that writes templates."""
        fingerprint = _read_site_recogniser(db)
        self._check_recogniser(fingerprint)
        if not fingerprint:
            write_fact(db, "detector", self.detector.name)
            write_fact(db, "recogniser", _fingerprint(self.recogniser))

    def retrain(self, db: Connection, vault: Vault, newcomers: Collection[str] = ()) -> None:
        """Retrain the recogniser on everyone enrolled, if it is a trainable one."""
        _retrain(self.recogniser, db, vault, newcomers)

    def _check_recogniser(self, fingerprint: dict[str, str]) -> None:
        if fingerprint and fingerprint != _fingerprint(self.recogniser):
            made_by = (
                "another copy of the model for " * (fingerprint["name"] == self.recogniser.name) + fingerprint["name"]
            )
            raise TallycamError(
                Message(
                    f"This site's faces were enrolled with {made_by}.",
                    Hint(
                        cli=f"To switch, run `tallycam reembed {self.recogniser.name}` first.",
                        web=f"Ask whoever runs the server to switch the site to {self.recogniser.name}.",
                        python=f"To switch, call `reembed` with {self.recogniser.name} first.",
                    ),
                )
            )


def reembed(
    recogniser: str,
    *,
    by: str | None = None,
    site: SiteFolder = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = ignore_progress,
) -> int:
    """Switch a site to another recogniser, from its stored crops, all or nothing. Returns the number of templates."""
    opened, method = Site.open(site), RECOGNISERS.make(recogniser, device)
    with changing(opened, by) as change:
        write_fact(change.db, "recogniser", _fingerprint(method))
        template_count = recompute_templates(change.db, opened.vault, method.portrait_templates, progress)
        _retrain(method, change.db, opened.vault, ())
        change.log("faces", f"{template_count} templates remade with {method.name}")
    return template_count


def _retrain(recogniser: Recogniser, db: Connection, vault: Vault, newcomers: Collection[str]) -> None:
    if isinstance(recogniser, TrainableRecogniser):
        gallery = load_gallery(db, vault)
        rows = sorted(range(len(gallery.people)), key=lambda row: gallery.people[row] in newcomers)
        learned = recogniser.learn([gallery.templates[row] for row in rows], len(newcomers))
        write_learned(db, vault, recogniser.name, learned)


def _fingerprint(recogniser: Recogniser) -> dict[str, str]:
    return {"name": recogniser.name, **model_hashes(recogniser.models)}


def _read_site_recogniser(db: Connection) -> dict[str, str]:
    return dict(read_fact(db, "recogniser")) if db.scalar(select(templates.c.id).limit(1)) else {}
