"""`qad vm` and its subcommands."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from qad_app.machines.approval_commands import passphrase
from qad_app.options import AsJson
from qad_core.base.text import printable

if TYPE_CHECKING:
    from qad_flows.machines.service import PendingApproval

app = typer.Typer(rich_markup_mode=None)
app.command()(passphrase)

Name = Annotated[str, typer.Argument(metavar="MACHINE", help="One that `qad vm` lists.")]
Flavor = Annotated[str, typer.Argument(metavar="FLAVOR", help="One that `qad vm prices` lists.")]
Hours = Annotated[str, typer.Option("--hours", metavar="HOURS", help="The length of the lease.")]


@app.callback(invoke_without_command=True)
def vm(context: typer.Context, as_json: AsJson = False) -> None:
    """List machines and spending, or rent, use and delete a machine."""
    if context.invoked_subcommand:
        return
    from qad_infra.machines import overview
    from qad_infra.records import clock, dollars

    found = overview()
    if as_json:
        print(found.model_dump_json(indent=2))
        return
    rows = [[name, "your own", f"{h.user}@{h.address}", "", ""] for name, h in found.hosts.items()]
    for lease in found.leases:
        overrun = f" ({dollars(lease.overrun)} overrun)" if lease.overrun else ""
        state = "gone" if lease.state == "closed" else lease.state
        ends, cost = clock(lease.closed_at or lease.ends_at), dollars(lease.accrued) + overrun
        rows.append([lease.name, state, lease.quote.flavor, ends, cost])
    if rows:
        _show_table(["Machine", "State", "What", "Until", "Cost"], rows)
    else:
        print("There are no machines. `qad vm rent` asks for one; QAD_HOSTS lists your own.")
    for lease in found.leases:
        if lease.refusal:
            print(printable(f"{lease.name} could not be deleted yet. {lease.refusal}"))
    cap, spent, reserved, left = (dollars(amount) for _, amount in found.budget)
    print(f"Cap {cap}: {spent} spent, {reserved} reserved, {left} left.")


@app.command()
def prices(hours: Hours = "1", as_json: AsJson = False) -> None:
    """List the flavours, with what a lease of each would cost."""
    from qad_infra.costs import quotes
    from qad_infra.settings import load_settings

    found = sorted(quotes(hours, load_settings()).values(), key=lambda quote: quote.total)
    if as_json:
        print(json.dumps([quote.model_dump(mode="json") for quote in found], indent=2))
        return
    stock = {True: "yes", False: "no", None: "unknown"}
    rows = [[each.flavor, each.formula, each.source, stock[each.in_stock]] for each in found]
    _show_table(["Flavour", "(Base + GPUs × price) × hours", "From", "In stock"], rows)


@app.command()
def rent(flavor: Flavor, hours: Hours = "1", as_json: AsJson = False) -> None:
    """Ask for a machine. It is created once the request is approved."""
    from qad_flows.machines.service import provision_vm

    _show_request(provision_vm(flavor, hours), as_json)


@app.command()
def delete(machine: Name, as_json: AsJson = False) -> None:
    """Ask to delete a machine and its data before its lease ends."""
    from qad_flows.machines.service import teardown_vm

    _show_request(teardown_vm(machine), as_json)


@app.command()
def wait(
    machine: Name,
    seconds: Annotated[float, typer.Option(help="The longest time to wait.")] = 1800,
    as_json: AsJson = False,
) -> None:
    """Wait until a machine accepts a login. Any other end exits 1."""
    from qad_infra.machines import wait_active

    found = wait_active(machine, seconds)
    said = f"{found.name} is {found.state.replace('_', ' ')}. {found.detail}".strip()
    print(found.model_dump_json(indent=2) if as_json else said)
    raise typer.Exit(found.state != "active")


@app.command()
def reap(
    quiet: Annotated[bool, typer.Option("--quiet", help="Say only what is new.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete machines past their lease, and book what they cost. Exits 1 if one may remain."""
    from qad_infra import reaper

    done = reaper.reap()
    if as_json:
        print(done.model_dump_json(indent=2))
    else:
        for line in done.news() if quiet else done.lines() or ["No lease is open."]:
            print(line)
    raise typer.Exit(bool(done.problems))


@app.command()
def key() -> None:
    """Print qad's public key, for the authorized_keys of your own hosts."""
    from qad_infra.keys import public_key

    print(public_key())


@app.command()
def llm(
    machine: Name,
    model: Annotated[str, typer.Option(help="Its name on Hugging Face.")] = "Qwen/Qwen3-14B",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="On this computer; 0 takes a free one.")
    ] = 8000,
) -> None:
    """Serve Qwen with vLLM on a machine, through an SSH tunnel, until Ctrl-C."""
    from qad_app.machines.vllm import serve

    serve(machine, model, port)


def _show_table(headers: list[str], rows: list[list[str]]) -> None:
    from qad_app.terminal.parts import new_table, plain_console

    table = new_table(*headers)
    table.columns[0].no_wrap = True  # A name is there to be copied.
    for row in rows:
        table.add_row(*map(printable, row))
    plain_console().print(table)


def _show_request(request: "PendingApproval", as_json: bool) -> None:
    if as_json:
        print(request.model_dump_json(indent=2))
    else:
        print(request.question)
        print(request.next_step, file=sys.stderr)
