"""The ``lungstrata`` command. Each command imports its study when it runs, so that ``--help`` answers at once."""

import io
import sys
from typing import Annotated

import typer

import lungstrata
from lungstrata.cli import ctc, demo, features, files, habitus, lungs
from lungstrata.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(lungs.lungs)
app.add_typer(habitus.app, name="habitus")
app.command()(features.features)
app.add_typer(ctc.app, name="ctc")
app.command()(demo.demo)
app.command()(files.convert)
app.command()(files.columns)


def _show_version(asked: bool) -> None:
    if asked:
        print(lungstrata.__version__)
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Quantitative lung CT and PET/CT. For research use only."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # ids and units may be beyond the terminal's character set
    try:
        app(prog_name="lungstrata")
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory; run again with fewer --jobs, and finished cases will be reused")
