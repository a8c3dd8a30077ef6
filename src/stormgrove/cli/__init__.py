"""The command line. Commands hold no logic, and import what they need only when they run."""

import os
import sys
import warnings
from typing import Annotated, Any

import typer

from ..errors import InputError, NotPublishedError
from ..version import __version__
from . import files, forecasting, models, recipes
from .process import own_process

BAD_INPUT, SYSTEM_FAULT = 2, 1
NOT_PUBLISHED = 75  # EX_TEMPFAIL: schedulers and wrappers know it as "try again later"

app = typer.Typer(
    help="Calibrated, verified and explained hazard forecasts from weather model output.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    recipes.demo,
    models.train,
    models.predict,
    files.verify,
    models.explain,
    files.inspect,
    files.cells,
    recipes.init,
    recipes.check,
    recipes.fetch,
    recipes.run,
    forecasting.forecast,
    forecasting.adapt,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"stormgrove {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Without `arguments`, the process is the command's own."""
    # Idle OpenMP threads would otherwise spin on the cores that our own kernels need.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    if arguments is None:
        with own_process():
            _run(None)
    else:
        _run(arguments)


def _run(arguments: list[str] | None) -> None:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments, prog_name="stormgrove")
    except InputError as error:
        _fail(str(error), NOT_PUBLISHED if isinstance(error, NotPublishedError) else BAD_INPUT)
    except ConnectionError as error:
        _fail(str(error), SYSTEM_FAULT)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _fail(
            f"{where}{error.strerror or error}. Check the path, its permissions and the free space.",
            SYSTEM_FAULT,
        )
    except MemoryError:
        _fail("Memory ran out. Use fewer rows, features or --workers; finished work is kept.", SYSTEM_FAULT)


def _fail(message: str, status: int) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)
