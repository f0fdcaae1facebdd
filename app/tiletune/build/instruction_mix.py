"""Counts a kernel's instructions by kind."""

import re
from collections import Counter

from tiletune.model.hardware import Arch

# For each kind, how its mnemonics start on AMD and on NVIDIA. The first that matches applies.
_KINDS = {
    "matrix": (r"v_(mfma|smfmac|wmma|swmmac)", r"[HIDQ]G?MMA|UTC\w*MMA"),
    "async copy": (r"global_load_lds|buffer_load.* lds", r"LDGSTS|UTMA(LDG|STG|REDG)|UBLKCP"),
    "global load": (r"(global|buffer|flat)_load", r"LDG?\b"),
    "global store": (r"(global|buffer|flat)_store", r"STG?\b"),
    "atomic": (r"(global|buffer|flat)_atomic|ds_(add|sub|min|max|cmp)", r"ATOM|REDG?\b"),
    "spill": (r"scratch_", r"(LDL|STL)\b"),
    "LDS read": (r"ds_(read|load)", r"LDSM?\b"),
    "LDS write": (r"ds_(write|store)", r"ST(S|SM|AS)\b"),
    "cross-lane": (r"ds_(b?permute|swizzle)|v_(permlane|read(first)?lane|writelane)|\w+_dpp", r"SHFL|VOTE|REDUX|MOVM"),
    "transcendental": (r"v_(s_)?(exp|log|rcp|rsq|sqrt|sin|cos)_", r"MUFU"),
    "barrier": (r"s_barrier", r"BAR\b|SYNCS|UCGABAR|WARPSYNC"),
    "wait": (r"s_(wait|nop|delay)", r"(LDG)?DEPBAR|WARPGROUP|MEMBAR|FENCE"),
    "branch": (r"s_(c?branch|setpc|swappc|endpgm)", r"BRA|BRX|BSSY|BSYNC|CALL|RET\b|EXIT"),
    "scalar": (r"s_", r"U[A-Z]|LDC|S2UR|R2UR"),
    "vector": (r"", r""),
}


def _amd_instructions(assembly: str, symbol: str) -> list[str]:
    body = assembly.partition(f"\n{symbol}:")[2].partition(".amdhsa_kernel")[0]
    return re.findall(r"^\t([a-z]+_[^;\n]*)", body, re.MULTILINE)


def _nvidia_instructions(assembly: str, symbol: str) -> list[str]:
    body = assembly.partition(f"\n.text.{symbol}:")[2].partition("\t.section")[0]
    # NOPs only pad the end of the code.
    return re.findall(r"/\*[0-9a-f]+\*/\s+(?:@\S+\s+)?(?!NOP)([A-Z]\S*)", body)


def instruction_mix(assembly: str, symbol: str, arch: Arch) -> dict[str, int]:
    nvidia = arch.vendor == "nvidia"
    patterns = {kind: re.compile(starts[nvidia]) for kind, starts in _KINDS.items()}
    counts = Counter(
        next(kind for kind, pattern in patterns.items() if pattern.match(instruction))
        for instruction in (_nvidia_instructions if nvidia else _amd_instructions)(assembly, symbol)
    )
    return {kind: counts[kind] for kind in _KINDS if kind in counts}
