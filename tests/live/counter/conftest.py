import pytest

from tests.support.live_road import Road


@pytest.fixture
def road(opened):
    return lambda *arguments, **options: Road(opened, *arguments, **options)
