import pytest

from benchmarks.data import classes
from benchmarks.faces import Product, score


@pytest.mark.slow
def test_the_accuracy_reached_on_the_composed_classes(data, need, site):
    """The bounds leave a face or two of room, since processors round differently."""
    need("yunet", "sface")
    rooms = classes()
    product = Product(rooms, site)
    scores = score(product, rooms)
    assert not product.refused
    assert scores.missed <= 0.037 * scores.present
    assert scores.missed_without_review <= 0.01 * scores.present
    assert scores.wrongly_present <= 1
    assert scores.strangers_named <= 0.0053 * scores.strangers
    assert scores.reviews <= 3.2 * len(rooms)
