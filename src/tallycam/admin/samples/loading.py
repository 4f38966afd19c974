"""Loading and removing the samples that a user's role lets them see."""

from collections.abc import Callable
from dataclasses import dataclass

from tallycam.admin.accounts import User
from tallycam.admin.samples.sample_class import (
    find_sample_course,
    has_sample_class,
    load_sample_class,
    remove_sample_class,
)
from tallycam.admin.samples.sample_study import find_sample_study, load_sample_study
from tallycam.admin.studies.catalogue import SiteStudy, list_studies, remove_study
from tallycam.attendance.people.lookup import Course
from tallycam.errors import TallycamError
from tallycam.progress import Progress
from tallycam.store.site import Site


@dataclass(frozen=True)
class Samples:
    has_class: bool  # Its people may remain after its course has been deleted.
    course: Course | None
    study: SiteStudy | None
    can_load: bool

    @property
    def can_remove(self) -> bool:
        return self.has_class or self.study is not None


def read_samples(site: Site, user: User) -> Samples:
    with site.reading() as db:
        has_class = user.sees_all_courses and has_sample_class(db)
        course = find_sample_course(db) if has_class else None
    study = find_sample_study(site, list_studies(site)) if user.sees_studies else None
    can_load = (user.sees_all_courses and not has_class) or (user.sees_studies and study is None)
    return Samples(has_class, course, study, can_load)


def load_samples(site: Site, user: User, progress: Progress) -> list[TallycamError]:
    """Load those that are missing. Returns the errors, since one sample is of use without the other."""
    samples, errors = read_samples(site, user), []
    for is_wanted, load in (
        (user.sees_all_courses and not samples.has_class, load_sample_class),
        (user.sees_studies and samples.study is None, load_sample_study),
    ):
        try:
            if is_wanted:
                load(site, user.name, progress)
        except TallycamError as error:
            errors.append(error)
    return errors


def remove_samples(site: Site, user: User, stop_counting: Callable[[SiteStudy], object]) -> list[str]:
    """Returns a notice for whatever was kept because it has been put to real use."""
    samples = read_samples(site, user)
    if samples.study:
        stop_counting(samples.study)
        remove_study(site, samples.study, user.name)
    return remove_sample_class(site, user.name) if samples.has_class else []
