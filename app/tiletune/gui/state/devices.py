"""The devices to choose from: this machine's, and those of remote machines that have answered."""

import threading
from collections.abc import Iterable

from tiletune.device.discovery import Survey, survey
from tiletune.errors import TiletuneError
from tiletune.model.hardware import DeviceInfo
from tiletune.remote.bench import survey_host
from tiletune.remote.hosts import is_remote, parse_address, remember_host


def host_of(device_id: str) -> str:
    """The machine that a device is on, or nothing for this one."""
    return parse_address(device_id).host if is_remote(device_id) else ""


def device_title(device: DeviceInfo) -> str:
    return f"{device.name} on {parse_address(device.id).name}" if is_remote(device.id) else device.name


def look_for(chosen: Iterable[str]) -> Survey:
    """Of remote machines, only those that have a `chosen` device are called."""
    surveys = [survey()]
    for host in dict.fromkeys(filter(None, map(host_of, chosen))):
        try:
            surveys.append(survey_host(host))
        except TiletuneError as error:
            surveys.append(Survey((), (str(error),)))
    devices = tuple(device for each in surveys for device in each.devices)
    return Survey(devices, tuple(problem for each in surveys for problem in each.problems))


def connect(address: str, command: str, stop: threading.Event) -> Survey:
    """Tests the connection, and remembers a machine that answers."""
    found = survey_host(address, command, stop)
    remember_host(address, command)
    return found
