import pytest

from tests.support.registers import Faces


@pytest.fixture
def faces():
    return Faces()
