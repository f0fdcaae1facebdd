"""SSH addresses, and the hosts that the user has added."""

import re
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from tiletune.errors import InputError
from tiletune.paths import config_dir, write_atomically

SCHEME = "ssh://"
DEFAULT_COMMAND = "tiletune worker"

# Neither name may start with a dash or hold what a shell would act on: ssh may paste both into a ProxyCommand.
_ADDRESS = re.compile(
    r"(?:(?P<user>\w[\w.@+-]*)@)?(?:(?P<name>\w[\w.-]*)|\[(?P<ipv6>[0-9A-Fa-f:.]+(?:%\w+)?)\])"
    r"(?::(?P<port>\d{1,5}))?(?:/(?P<device>[\w:.+-]*))?",
    re.ASCII,
)


class Address(Struct, frozen=True):
    """`ssh://[USER@]HOST[:PORT][/DEVICE]`. With no device, the best one there is meant."""

    name: str
    user: str = ""
    port: int | None = None
    device: str = ""

    @property
    def host(self) -> str:
        """The address without its device."""
        name = f"[{self.name}]" if ":" in self.name else self.name
        return SCHEME + (f"{self.user}@" if self.user else "") + name + (f":{self.port}" if self.port else "")


class Host(Struct, frozen=True):
    """A remembered machine. Its shell runs `command`, which must start `tiletune worker`."""

    address: str
    command: str = DEFAULT_COMMAND


class _HostsFile(Struct):
    version: Literal[1]
    hosts: list[Host]


def is_remote(device_id: str) -> bool:
    return device_id.startswith(SCHEME)


def parse_address(text: str) -> Address:
    """The `ssh://` may be left out."""
    match = _ADDRESS.fullmatch(text.strip().removeprefix(SCHEME))
    if match is None or not 0 < int(match["port"] or 22) < 2**16:
        raise InputError(
            f"{text!r} is not an SSH address. Write ssh://[USER@]HOST[:PORT]/DEVICE, as ssh://gpu7/cuda:0."
        )
    port = int(match["port"]) if match["port"] else None
    return Address(match["name"] or match["ipv6"], match["user"] or "", port, match["device"] or "")


def remembered_hosts() -> list[Host]:
    try:
        return msgspec.json.decode(_path().read_text(encoding="utf-8-sig"), type=_HostsFile).hosts
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Could not read {_path()}: {error}. Mend or delete it.") from None


def remember_host(address: str, command: str = "") -> Host:
    """With no `command`, one that is already remembered is kept."""
    parsed = parse_address(address)
    host = Host(parsed.host, command.strip() or command_for(parsed))
    _save(list(({known.address: known for known in remembered_hosts()} | {host.address: host}).values()))
    return host


def forget_host(address: str) -> None:
    gone, hosts = parse_address(address).host, remembered_hosts()
    if all(host.address != gone for host in hosts):
        raise InputError(f"{gone} is not among the remembered hosts.")
    _save([host for host in hosts if host.address != gone])


def command_for(address: Address) -> str:
    return next((host.command for host in remembered_hosts() if host.address == address.host), DEFAULT_COMMAND)


def _path() -> Path:
    return config_dir() / "hosts.json"


def _save(hosts: list[Host]) -> None:
    write_atomically(_path(), msgspec.json.format(msgspec.json.encode(_HostsFile(1, hosts))) + b"\n")
