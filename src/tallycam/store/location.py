"""Which database a site's folder belongs to."""

from contextlib import suppress
from pathlib import Path

from tallycam import settings
from tallycam.errors import FileError, file_errors
from tallycam.files import write_private
from tallycam.store.backends import sqlite
from tallycam.store.database import Database

URL_FILE = "database-url"


class DatabaseLocation:
    """The URL comes from the argument, the environment or the saved file, in that order. Without one, it is SQLite."""

    def __init__(self, folder: Path, url: str | None) -> None:
        self._folder, self.file = folder, folder / sqlite.FILE
        with file_errors(folder, "used as a site"):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            url_file = folder / URL_FILE
            self.saved_url = url_file.read_text("utf-8", "replace").strip() if url_file.exists() else ""
        self.url = (settings.database_url() if url is None else url) or self.saved_url

    def has_file(self) -> bool:
        return self.file.exists() and self.file.stat().st_size > 0

    def open_database(self) -> Database:
        if self.url:
            from tallycam.store.backends.postgresql import PostgreSQL

            return PostgreSQL(self.url, self._folder)
        if not self.file.exists():
            with file_errors(self._folder, "used as a site"):
                self.file.touch(0o600)
        return sqlite.SQLite(self.file)

    def save_url(self) -> None:
        if self.url != self.saved_url:
            with suppress(FileError):  # A folder that cannot be written cannot start a second register either.
                write_private(self._folder / URL_FILE, f"{self.url}\n".encode())
                self.saved_url = self.url
