"""`remote` and `worker`: the two ends of a link to another machine."""

from typing import Annotated

import typer

from tiletune.cli.output import JsonFlag, emit_json, say, show_table

remote = typer.Typer(help="Add, list and remove machines that are reached over SSH.", no_args_is_help=True)

Address = Annotated[str, typer.Argument(metavar="HOST", help="ssh://[USER@]HOST[:PORT]")]


def worker() -> None:
    """Serve a device over standard input and output. Tiletune on another machine starts this through ssh."""
    from tiletune.remote.serve import serve

    serve()


@remote.command()
def add(
    address: Address,
    command: Annotated[str, typer.Option(help="What starts `tiletune worker` there, if that is not enough.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Test the connection to a machine, list its devices and remember it."""
    from tiletune.remote.bench import survey_host
    from tiletune.remote.hosts import remember_host

    found = survey_host(address, command)
    remember_host(address, command)
    if as_json:
        emit_json(found)
        return
    show_table(["Device", "Name", "Architecture"], ([device.id, device.name, device.arch] for device in found.devices))
    for problem in found.problems:
        say(problem)


@remote.command("list")
def list_hosts(as_json: JsonFlag = False) -> None:
    """List the remembered machines."""
    from tiletune.remote.hosts import remembered_hosts

    hosts = remembered_hosts()
    if as_json:
        emit_json({"hosts": hosts})
    elif hosts:
        show_table(["Host", "Command"], ([host.address, host.command] for host in hosts))
    else:
        say("No machine is remembered. Add one with: tiletune remote add ssh://HOST")


@remote.command()
def remove(address: Address) -> None:
    """Forget a machine."""
    from tiletune.remote.hosts import forget_host

    forget_host(address)
