"""The contracts of the file formats that plugins bring."""

from typing import Protocol


class RegistryFormat(Protocol):
    name: str


class WorkloadReader(Protocol):
    name: str
