"""Four lessons of classes composed from the LFW people who have five or more photos, through the real register.

python -m benchmarks.term [CLASSES]

There are only 83 such people, so the classes share them. Each class has its own site, and its own choice of photos.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.timing import print_rows
from tests.support.accuracy.terms import LESSONS, PRESENT, terms


def main() -> None:
    classes = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    with tempfile.TemporaryDirectory() as folder:
        rows = {f"Lesson {n}": tally for n, tally in enumerate(terms(Path(folder), classes), start=1)}
        rows[f"Lesson {LESSONS}, with no review answered"] = terms(Path(folder), classes, answered=False)[-1]
        rows[f"Lesson {LESSONS}, with portraits alone"] = terms(Path(folder), classes, 0)[-1]
    print_rows(
        ["", f"Missed, of {classes * PRESENT}", "Marked absent wrongly", "Marked present wrongly", "Reviews a class"],
        *(
            [
                name,
                f"{n['missed']} ({n['missed'] / n['present']:.1%})",
                n["wrongly_absent"],
                n["wrongly_present"],
                f"{n['reviews'] / classes:.1f}",
            ]
            for name, n in rows.items()
        ),
    )


if __name__ == "__main__":
    main()
