"""Comparing people's names as different files spell them."""

import re
import unicodedata

# Apostrophes, and the letters that Unicode does not split into a plain letter and an accent.
_PLAIN_LETTERS = str.maketrans("łøđ\u0131", "lodi", "'`\u2019\u02bc")


def name_words(text: str) -> list[str]:
    """The words and numbers in a name, without case, accents and apostrophes: O'Brien is obrien."""
    letters = unicodedata.normalize("NFKD", text.casefold().translate(_PLAIN_LETTERS))
    return re.findall(r"[^\W_]+", "".join(letter for letter in letters if not unicodedata.combining(letter)))
