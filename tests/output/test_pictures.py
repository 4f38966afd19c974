import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam.errors import FileError
from tallycam.media.photo import read_photo
from tallycam.output import fonts, pictures
from tallycam.output.pictures import GREEN, BoxLabel


def drawn(text):
    return pictures.draw_labels(np.zeros((120, 400, 3), np.uint8), [BoxLabel(np.array([20, 50, 80, 110]), text, GREEN)])


def test_a_chinese_name_is_drawn_in_its_own_letters():
    if not any(word in path.name.lower() for path in fonts._system_fonts() for word in ("cjk", "wqy")):
        pytest.skip("needs a Chinese font, such as Debian's fonts-wqy-microhei")
    assert fonts.choose_font("王芳", 16)[0] == "王芳"
    assert not np.array_equal(drawn("王芳"), drawn("李伟"))  # Empty boxes would be equal.


def test_letters_that_no_font_has_are_spelt_out(monkeypatch):
    monkeypatch.setattr(fonts, "_system_fonts", tuple)
    monkeypatch.setattr(fonts, "_choose", fonts._choose.__wrapped__)
    assert fonts.choose_font("王 7", 16)[0] == "U+738B  7"


def test_a_name_as_macos_spells_it_looks_the_same():
    assert np.array_equal(drawn(unicodedata.normalize("NFD", "Zoë 김")), drawn("Zoë 김"))


@given(st.integers(-500, 500), st.integers(-500, 500), st.integers(1, 200), st.sampled_from(["a", "long name " * 30]))
def test_a_label_is_always_in_the_picture_and_the_original_untouched(left, top, side_px, text):
    blank = np.zeros((side_px, side_px, 3), np.uint8)
    assert pictures.draw_labels(blank, [BoxLabel(np.array([left, top, left + 30, top + 30]), text, GREEN)]).any()
    assert not blank.any()


@pytest.mark.parametrize("name", ["반 1.JPG", "é.png", "a.webp"])
def test_a_picture_is_saved_under_any_name(tmp_path, name):
    pictures.check_picture_format(tmp_path / name)
    pictures.save_picture(drawn("ada"), tmp_path / name)
    assert np.abs(read_photo(tmp_path / name).frame.pixels.astype(int) - drawn("ada")).mean() < 2


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(FileError, match=r"must end in one of \.jpg"):
        pictures.check_picture_format(tmp_path / "a.pdf")
