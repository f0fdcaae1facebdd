"""The symbols of a 64-bit little-endian ELF file."""

import struct
from dataclasses import dataclass

_SECTION = struct.Struct("<4xI16xQQI20x")
_SYMBOL = struct.Struct("<IBxHQQ")
_SYMBOL_TABLE = 2
_THREAD_LOCAL, _WEAK = 6, 2


@dataclass(frozen=True)
class Symbol:
    """In a linked file, the `offset` of a thread-local symbol counts from the start of that storage."""

    name: str
    offset: int
    size: int
    defined: bool
    weak: bool
    thread_local: bool


def symbols(elf: bytes) -> list[Symbol]:
    start, count = struct.unpack_from("<Q12xH", elf, 40)
    sections = list(_SECTION.iter_unpack(elf[start : start + count * _SECTION.size]))
    _, at, size, link = next(section for section in sections if section[0] == _SYMBOL_TABLE)
    names = sections[link][1]
    return [
        Symbol(
            name=elf[names + name : elf.index(0, names + name)].decode(),
            offset=offset,
            size=nbytes,
            defined=section != 0,
            weak=info >> 4 == _WEAK,
            thread_local=info & 15 == _THREAD_LOCAL,
        )
        for name, info, section, offset, nbytes in _SYMBOL.iter_unpack(elf[at : at + size])
    ]
