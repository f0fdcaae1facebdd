"""Which hopper configs can be built, and which problems they take."""

from collections.abc import Iterator, Mapping

from tiletune.sdk import Arch, Tensor, TensorMap, Violation, size_text
from tiletune_fmha.hopper.levers import HopperLevers, padded
from tiletune_fmha.problem import FmhaProblem

TILES_M = (64, 128, 192, 256)


def _shape_violations(signature: FmhaProblem, c: HopperLevers) -> Iterator[Violation]:
    for name in "hdim_q", "hdim_v":
        if signature[name] not in range(8, 257, 8):
            yield Violation(
                f"hopper takes heads that are multiples of 8, up to 256, not {name}={signature[name]}.", ["pipeline"]
            )
    if c.tile_m0 not in TILES_M:
        yield Violation(f"tile_m0={c.tile_m0} must be 64 rows for each of one to four warpgroups.", ["tile_m0"])
    if c.get("l2_fetch", 128) not in HopperLevers.l2_fetch.values:
        yield Violation(f"l2_fetch must be 128 or 256, not {c.l2_fetch}.", ["l2_fetch"])
    if c.key_groups > 1 and (c.tile_m0 != 64 or c.tile_n0 < 64):
        message = f"key_groups=2 takes tiles of 64 rows and 64 keys or more, not {c.tile_m0}x{c.tile_n0}."
        yield Violation(message, ["key_groups"])
    if c.tile_n0 % (16 * c.key_groups) or c.tile_n0 > 256:
        yield Violation(f"tile_n0={c.tile_n0} must be a multiple of {16 * c.key_groups}, up to 256.", ["tile_n0"])
    if (columns := padded(signature.hdim_v)) % (8 * c.split_kv * c.key_groups):
        message = f"{columns} output columns cannot be shared out {c.split_kv * c.key_groups} ways in groups of 8."
        yield Violation(message, ["split_kv", "key_groups"])


def violations(arch: Arch, signature: FmhaProblem, c: HopperLevers) -> list[Violation]:
    if found := list(_shape_violations(signature, c)):
        return found
    tile = f"tile {c.tile_m0}x{c.tile_n0} at head {signature.hdim_q}"
    if (held := c.held_registers(signature)) > c.register_limit:
        message = f"{tile} holds {held} values a thread; {c.register_limit} fit in registers."
        found.append(Violation(message, ["q_regs", "tile_n0", "tile_m0"]))
    if (needed := c.shared_bytes(signature, arch.shared_bytes)) > arch.shared_bytes:
        message = f"{tile} with {c.stages} stages needs {size_text(needed)} of shared memory; "
        message += f"{arch.name} has {size_text(arch.shared_bytes)}."
        found.append(Violation(message, ["stages", "tile_n0", "split_kv", "tile_m0"]))
    return found


def unsupported(problem: FmhaProblem, tensors: Mapping[str, Tensor]) -> str | None:
    for name, tensor in tensors.items():
        if not TensorMap.takes(tensor):
            return (
                f"hopper needs each row of {name} to be contiguous and to start on 16 bytes, as the copy engine does."
            )
    if max(problem.seqlen_k, problem.batch * problem.nhead_q * problem.seqlen_q // 16) > 2**26:
        return "hopper takes up to 2^26 keys, and 2^30 query rows in all."
    return None
