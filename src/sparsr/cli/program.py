"""The list of commands, and how any of them ends."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import Annotated

import typer

from sparsr import __version__
from sparsr._core.errors import describe_error
from sparsr._core.keeping import keeping
from sparsr.cli.bench import bench
from sparsr.cli.degrade import degrade
from sparsr.cli.exam import exam
from sparsr.cli.fuse import fuse
from sparsr.cli.info import info
from sparsr.cli.score import score
from sparsr.cli.segment import segment
from sparsr.cli.terminal import say, warn
from sparsr.cli.train import train
from sparsr.cli.upscale import upscale

_INTERRUPTED = 130
_STOPPING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if name in dir(signal)]

# Plain help: drawing it with Rich would take longer than all the rest of `--help`.
app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (upscale, fuse, exam, train, degrade, score, segment, bench, info):
    app.command()(command)


@app.callback(invoke_without_command=True)
def sparsr(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Raise the resolution of MRI scans and photographs with sparse dictionaries.

    \b
      sparsr upscale scan.nii.gz            make thick slices isotropic
      sparsr upscale photo.jpg --scale 3    enlarge a photograph
      sparsr fuse ax.nii cor.nii -o t2.nii  make one sharp volume from several planes
      sparsr exam study -o out              one volume for each contrast, on one grid
      sparsr upscale study -o out --report  do a whole folder, with a page to check it by
    """
    if version:
        say(f"sparsr {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. SPARSR_DEBUG=1 lets tracebacks through."""
    is_debugging = bool(os.environ.get("SPARSR_DEBUG"))
    if arguments is None:
        _start_quickly()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with nullcontext() if is_debugging else _silencing_libraries(), _stopping_cleanly():
            command = typer.main.get_command(app)
            with keeping():
                status = command.main(arguments, "sparsr", standalone_mode=False) or 0
    except typer.TyperException as error:
        warn(f"sparsr: {error.format_message()}")
        return error.exit_code
    except Exception as error:
        if is_debugging:
            raise
        warn(f"sparsr: {describe_error(error)}")
        return 1
    if status == _INTERRUPTED:
        warn("sparsr: interrupted; finished results are kept")
    return status


def _start_quickly() -> None:
    """Settings for a process that is sparsr's alone."""
    # Collecting garbage among the objects that Numba imports would be a third of a short run.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # BLAS is held to one thread anyway, and would start one for every core of the host.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Half of nibabel's import is pydicom's, for a kind of NIfTI extension that sparsr never reads.
    if any(".nii" in word for word in sys.argv) and "pydicom" not in sys.modules:
        sys.modules["pydicom"] = None  # type: ignore[assignment]
        import_module("nibabel")
        del sys.modules["pydicom"]


@contextmanager
def _silencing_libraries() -> Iterator[None]:
    """Their warnings and logs hold tracebacks, and can quote a file's header."""
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Treat `kill` and a closed terminal as Ctrl-C, unless `nohup` asked to ignore them."""
    fatal = [number for number in _STOPPING_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
