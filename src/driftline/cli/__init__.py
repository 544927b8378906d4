"""The command line: arguments and messages. Whatever is slow to import is imported by the command."""

import gc
import logging
import os
import shlex
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from driftline import __version__
from driftline._base.errors import InputError
from driftline.cli.forecast import forecast_job
from driftline.cli.options import option
from driftline.cli.run import run as run
from driftline.cli.terminal import app, for_terminal, say


def _print_version(asked: bool) -> None:
    if asked:
        print(f"driftline {__version__}")
        raise typer.Exit


@app.callback()
def _driftline(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit."),
    ] = False,
) -> None:
    """Forecasts that follow drifting data, with nothing to tune. Start with: driftline demo"""


@app.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="PATH", help="Write the forecasts here.")] = Path(
        "driftline-demo.csv"
    ),
    report: Annotated[Path, typer.Option(metavar="PATH.html", help="Write the report here.")] = Path(
        "driftline-demo.html"
    ),
    data: Annotated[
        Path | None, option("PATH.csv", "Copy the demo's table here, to try commands on.")
    ] = None,
) -> None:
    """Forecast two days of hourly bicycle rentals, offline."""
    from driftline.tables.demo import CREDIT, FORECAST, OPTIONS, TABLE

    def command(name: str, options: dict[str, Any]) -> str:
        flags = " ".join(f"--{flag} {value}" for flag, value in options.items())
        return f"  driftline {name} {shlex.quote(str(data or TABLE))} {flags}"

    if data:
        _copy_table(TABLE, data)
    say(f"{CREDIT}\n\n{command('forecast', FORECAST)} --out {out} --report {report}\n")
    forecast_job([TABLE], False, out=out, report=report, **FORECAST)
    say("\nTo predict each hour from its weather and then learn from it, try:\n")
    say(f"{command('run', OPTIONS)} --json")


def _copy_table(table: Path, path: Path) -> None:
    rows = table.read_bytes()
    if path.exists() and path.read_bytes() != rows:
        raise InputError(
            f"{path} holds something else, which the demo's table would replace. Choose another name."
        )
    path.write_bytes(rows)


@app.command()
def paper(
    out: Annotated[Path, option("FOLDER", "Write the figures and tables here.")],
    k: Annotated[int, typer.Option("--k", metavar="K", help="The base whose lifetimes are drawn.")] = 3,
) -> None:
    """Measure the paper's theorems and draw them. Fails if a regret exceeds its bound."""
    from driftline.paper import reproduce

    held = reproduce(out, K=k, progress=lambda stage: say(f"Measuring: {stage}"))
    say(f"{'Every bound held' if held else 'A bound was exceeded'}. See {out / 'results.md'}")
    raise typer.Exit(0 if held else 1)


class _Once(logging.Handler):
    """Says each of the library's messages once."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.said:
            self.said.add(message)
            say(message)


def main() -> None:
    # The models use no BLAS, and its idle threads spin for a while on the cores that the job needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # or a short run spends much of its time collecting among the imports
    sys.setswitchinterval(5e-4)  # the models' threads need Python only briefly, and should not wait for it
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so temporary files are removed
    log = logging.getLogger("driftline")
    log.setLevel(logging.INFO)
    log.addHandler(_Once())
    try:
        app(prog_name="driftline")
    except (InputError, OSError, MemoryError) as error:
        say(f"Error: {for_terminal(str(error)) or 'out of memory.'}")
        sys.exit(1)
    finally:
        gc.freeze()
