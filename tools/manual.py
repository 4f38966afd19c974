"""Writes the manual as a website with a search box, which needs no server: python -m tools.manual FOLDER"""

import sys
from pathlib import Path

from tallycam.manual.website import write_site

if __name__ == "__main__":
    write_site(folder := Path(sys.argv[1]))
    print(f"Open {folder / 'index.html'}")
