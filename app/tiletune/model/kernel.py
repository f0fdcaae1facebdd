"""A kernel's identity, and what the compiler says of it."""

from msgspec import Struct

from tiletune.model.codec import digest
from tiletune.model.values import Values


class Kernel(Struct, frozen=True):
    """A signature and a config, for one architecture. One build serves every size that it supports."""

    operator: str
    arch: str
    signature: Values
    config: Values

    @property
    def id(self) -> str:
        return digest(self.operator, self.arch, self.signature, self.config)[:12]


class Resources(Struct, frozen=True):
    """What a kernel's first entry uses. `occupancy` is resident waves for each SIMD; `limited_by` says why no more."""

    registers: int = 0
    scalar_registers: int = 0
    spill_bytes: int = 0
    shared_bytes: int = 0
    block_threads: int = 0
    occupancy: float = 0
    limited_by: str = ""
