"""Commands for training and comparing methods."""

from typer import Typer

app = Typer()
