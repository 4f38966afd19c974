import pytest

from tests.support.accuracy.roll_calls import Product, score
from tests.support.accuracy.terms import terms
from tests.support.datasets import classes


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


@pytest.mark.slow
def test_few_are_missed_by_the_fourth_lesson(data, need, tmp_path):
    need("yunet", "sface")
    first, *_, fourth = lessons = terms(tmp_path, classes=8)
    # Processors round differently, and give 0 to 3 misses of 240.
    assert fourth["missed"] <= 4 and fourth["reviews"] < first["reviews"]
    assert sum(lesson["wrongly_present"] for lesson in lessons) <= 1, "the 320 strangers allow one at the stated rate"
