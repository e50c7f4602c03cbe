"""The `qad` command. Each command imports what it needs, so that `qad --help` is instant."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import typer

from qad_app import agent_command, circuit_command, detector_command, papers_command
from qad_app.benchmark_command import benchmark
from qad_app.data_command import data
from qad_app.discover_command import discover
from qad_app.machines import vm_commands
from qad_app.machines.approval_commands import approvals, approve, reject
from qad_app.mcp_command import mcp
from qad_app.report_command import report
from qad_app.results_command import runs, trace
from qad_app.run_command import run, sweep
from qad_app.schedule_command import schedules
from qad_app.server_command import up
from qad_app.simulate_command import simulate
from qad_app.study_command import study
from qad_core.base.errors import QadError
from qad_core.base.text import printable
from qad_core.startup import collect_seldom

_CLEANUP_SECONDS = 5

app = typer.Typer(
    help="Does a quantum kernel find anomalies in your data better than the best classical method?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)

for command in (
    run,
    sweep,
    discover,
    study,
    benchmark,
    *detector_command.COMMANDS,
    simulate,
    *agent_command.COMMANDS,
    *circuit_command.COMMANDS,
    runs,
    trace,
    report,
    data,
    up,
    schedules,
    mcp,
    approvals,
    approve,
    reject,
):
    app.command()(command)
app.add_typer(vm_commands.app, name="vm")
app.add_typer(papers_command.app, name="papers")


def main() -> None:
    """Run the command line. Bad input exits 2 with its cause and no traceback."""
    collect_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with _cleaning_up_on_signals():
            app(prog_name="qad")
    except QadError as error:
        print("Error:", printable(str(error), keep="\n\t"), file=sys.stderr)
        sys.exit(2)


@contextmanager
def _cleaning_up_on_signals() -> Iterator[None]:
    """On SIGTERM or SIGHUP, raise an exception so that temporary files are removed, and then die
    of the signal as usual."""

    def stop(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        ending.callback(signal.raise_signal, number)
        # Cleaning up may wait for a thread that is still computing.
        limit = threading.Timer(_CLEANUP_SECONDS, os.kill, [os.getpid(), number])
        limit.daemon = True
        limit.start()
        sys.exit(128 + number)

    with ExitStack() as ending:
        for number in (signal.SIGTERM, getattr(signal, "SIGHUP", None)):  # Windows has no SIGHUP.
            if number and signal.getsignal(number) == signal.SIG_DFL:  # nohup ignores SIGHUP.
                ending.callback(signal.signal, number, signal.signal(number, stop))
        yield
