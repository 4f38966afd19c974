"""The command that starts the web app, and those for its accounts."""

from typer import Typer

app = Typer()
