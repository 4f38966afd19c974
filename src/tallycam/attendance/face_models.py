"""Tying a site's templates to the methods that made them."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection, select

from tallycam.errors import MissingMethodError, TallycamError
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
        """The methods asked for, else the site's own, else the first choices."""
        with site.reading() as db:
            own_finder, tied = read_fact(db, "detector"), _read_site_recogniser(db)
        with ThreadPoolExecutor(1) as pool:  # The two load side by side.
            finder = pool.submit(face_detectors(site.folder).make, detector or own_finder, device)
            try:
                made = RECOGNISERS.make(recogniser or tied.get("name"), device)
            except MissingMethodError as error:
                finder.result()  # If both are missing, the detector is asked about first.
                if tied:  # No other method can read this site's templates.
                    raise TallycamError(error.cause) from error
                raise
        methods = cls(finder.result(), made)
        methods._check(tied)
        if isinstance(methods.recogniser, TrainableRecogniser):
            with site.reading() as db:
                if learned := read_learned(db, site.vault, methods.recogniser.name):
                    methods.recogniser.load_state(learned)
                else:
                    methods.recogniser.learn(load_gallery(db, site.vault).templates, 0)
        return methods

    @property
    def models(self) -> dict[str, str]:
        return model_hashes([*self.detector.models, *self.recogniser.models])

    def bind_to_site(self, db: Connection) -> None:
        """Call this in any transaction that writes templates."""
        tied = _read_site_recogniser(db)
        self._check(tied)
        if not tied:
            write_fact(db, "detector", self.detector.name)
            write_fact(db, "recogniser", _fingerprint(self.recogniser))

    def learn(self, db: Connection, vault: Vault, newcomers: Collection[str] = ()) -> None:
        """Bring a recogniser that learns up to date with everyone enrolled."""
        _learn(self.recogniser, db, vault, newcomers)

    def _check(self, tied: dict[str, str]) -> None:
        if tied and tied != _fingerprint(self.recogniser):
            made_by = "another copy of the model for " * (tied["name"] == self.recogniser.name) + tied["name"]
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
        remade = recompute_templates(change.db, opened.vault, method.portrait_templates, progress)
        _learn(method, change.db, opened.vault, ())
        change.log("faces", f"{remade} templates remade with {method.name}")
    return remade


def _learn(recogniser: Recogniser, db: Connection, vault: Vault, newcomers: Collection[str]) -> None:
    if isinstance(recogniser, TrainableRecogniser):
        gallery = load_gallery(db, vault)
        rows = sorted(range(len(gallery.people)), key=lambda row: gallery.people[row] in newcomers)
        learned = recogniser.learn([gallery.templates[row] for row in rows], len(newcomers))
        write_learned(db, vault, recogniser.name, learned)


def _fingerprint(recogniser: Recogniser) -> dict[str, str]:
    return {"name": recogniser.name, **model_hashes(recogniser.models)}


def _read_site_recogniser(db: Connection) -> dict[str, str]:
    return dict(read_fact(db, "recogniser")) if db.scalar(select(templates.c.id).limit(1)) else {}
