"""Comparing people's names as different files spell them."""

import re
import unicodedata

_APOSTROPHES = dict.fromkeys(map(ord, "'`\u2019\u02bc"))


def name_words(text: str) -> list[str]:
    """The words and numbers in a name, without case, accents and apostrophes: O'Brien is obrien."""
    letters = unicodedata.normalize("NFKD", text.casefold().translate(_APOSTROPHES))
    return re.findall(r"[^\W_]+", "".join(letter for letter in letters if not unicodedata.combining(letter)))
