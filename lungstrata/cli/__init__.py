"""The ``lungstrata`` command. Each command imports its study when it runs, so that ``--help`` answers at once."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

import lungstrata
from lungstrata.cli import (
    ctc,
    ctc_scans,
    demo,
    features,
    files,
    ggn,
    ggn_scans,
    habitus,
    inventory,
    lungs,
    parenchyma,
    parenchyma_scans,
)
from lungstrata.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(inventory.inventory)
app.command()(lungs.lungs)
app.add_typer(habitus.app, name="habitus")
parenchyma.app.command()(parenchyma_scans.classify)
parenchyma.app.command()(parenchyma_scans.train)
app.add_typer(parenchyma.app, name="parenchyma")
app.command()(features.features)
ggn.app.command()(ggn_scans.segment)
ggn.app.command()(ggn_scans.score)
app.add_typer(ggn.app, name="ggn")
ctc.app.command()(ctc_scans.blocks)
ctc.app.command()(ctc_scans.carry)
app.add_typer(ctc.app, name="ctc")
app.command()(demo.demo)
app.command()(files.convert)
app.command()(files.columns)
app.command()(features.masks)
app.command("filter")(features.filter_image)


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
    # Libraries make many lasting objects as they load. Looking among them for cycles costs a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="lungstrata")
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory; run again with fewer --jobs, and finished cases will be reused")
