"""Commands for cameras that run all day."""

from typer import Typer

app = Typer()
