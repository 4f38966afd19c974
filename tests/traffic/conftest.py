from functools import partial

import pytest

import tallycam
from tests.support.roads import STREET_LINE, street_clip


@pytest.fixture(scope="session")
def street(tmp_path_factory):
    return street_clip(tmp_path_factory.mktemp("street") / "street.mp4")


@pytest.fixture(scope="session")
def tracked_site(street, tmp_path_factory):
    """A site that holds the street's tracks already."""
    site = tmp_path_factory.mktemp("tracked") / "site"
    tallycam.count(street, [STREET_LINE], detector="motion", whole=True, site=site)
    return site


@pytest.fixture
def recount(street, tracked_site):
    return partial(tallycam.count, street, detector="motion", site=tracked_site)


@pytest.fixture
def count():
    return partial(tallycam.count, lines=[STREET_LINE], detector="motion")
