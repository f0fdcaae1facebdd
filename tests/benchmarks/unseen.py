"""Shapes that no shipped registry was tuned on, through `Dispatcher` and `kernel`, against PyTorch under its own timer.

    python tests/benchmarks/unseen.py [--dtype bf16]

Each ratio is the vendor's time over ours. Graphs rotate through tensors of twice the L2 cache, and replay in turns.
"""

import argparse
import statistics

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

import tiletune

DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}
GEMMS = {
    "squares": [(size, size, size) for size in (288, 576, 808, 1088, 1352, 1728, 2400, 2688, 3736, 4480)],
    "prefill": [
        (390, 7168, 5120), (650, 14336, 4096), (870, 4096, 11008), (1111, 5120, 5120), (1500, 4096, 4096),
        (1850, 27648, 5120), (2500, 8192, 8192), (3100, 3584, 18944), (3700, 6144, 4096), (5000, 4096, 14336),
    ],
    "decode": [
        (1, 4096, 11008), (3, 27648, 5120), (7, 4608, 3584), (14, 14336, 4096), (27, 5120, 13824), (50, 6144, 4096),
        (80, 8192, 28672), (120, 4096, 4096),
    ],
}  # fmt: skip
# batch, query heads, key heads, queries, keys, head size, causal
ATTENTIONS = {
    "small": [
        (2, 10, 10, 90, 90, 128, False), (3, 6, 6, 200, 200, 128, False), (1, 14, 14, 450, 450, 128, False),
        (1, 6, 6, 900, 900, 128, False),
    ],
    "levers": [
        (3, 10, 10, 1300, 1300, 64, False), (2, 12, 12, 1800, 1800, 128, False), (2, 24, 4, 1700, 1700, 128, True),
        (5, 8, 8, 1200, 1200, 64, True),
    ],
    "long": [(1, 24, 24, 5000, 5000, 128, False), (1, 28, 4, 7000, 7000, 128, True)],
    "decode": [
        (1, 64, 8, 1, 11000, 128, False), (2, 28, 4, 1, 6000, 128, False), (7, 32, 8, 1, 3500, 128, False),
        (11, 40, 8, 1, 5500, 128, False), (19, 32, 8, 1, 1700, 128, False), (32, 32, 8, 1, 2600, 128, False),
    ],
}  # fmt: skip


def tensor_sets(dtype, *shapes):
    def one():
        return [torch.randn(shape, device="cuda", dtype=dtype) for shape in shapes]

    first = one()
    count = -(-2 * torch.cuda.get_device_properties(0).L2_cache_size // sum(tensor.nbytes for tensor in first))
    return [first, *(one() for _ in range(max(count, 2) - 1))]


def times_us(calls, sets):
    """The last tensor of a set is for the output."""
    count, graphs = max(len(sets), 8), []
    expected = calls[-1](*sets[0]).float()
    for call in calls:
        sets[0][-1].fill_(float("nan"))
        assert (call(*sets[0]).float() - expected).norm() < 2 * torch.finfo(sets[0][0].dtype).eps * expected.norm()
        graphs.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(graphs[-1]):
            for index in range(count):
                call(*sets[index % len(sets)])
    # Else a kernel whose loads leave L2 first would go on hitting what its rival left there.
    flush = torch.ones(torch.cuda.get_device_properties(0).L2_cache_size // 2, device="cuda")
    samples = [[] for _ in graphs]
    for turn in range(25):
        for place in range(len(graphs)):
            index = (turn + place) % len(graphs)
            start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            flush.sum()
            start.record()
            graphs[index].replay()
            stop.record()
            stop.synchronize()
            samples[index].append(start.elapsed_time(stop) * 1e3 / count)
    return [statistics.median(own[1:]) for own in samples]


def gemm_times(ours, dtype, m, n, k):
    calls = [lambda a, b, c, call=call: call(a, b.T, out=c) for call in (*ours, torch.mm)]
    return times_us(calls, tensor_sets(dtype, (m, k), (n, k), (m, n)))


def attention_times(ours, dtype, batch, heads, kv_heads, queries, keys, size, causal):
    def vendor(back_end, q, k, v, _):
        with sdpa_kernel(back_end):
            return scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=heads != kv_heads)

    mask = "top_left" if causal else "none"
    calls = [lambda q, k, v, o, call=call: call(q, k, v, out=o, mask=mask) for call in ours]
    calls += [lambda *qkvo, b=b: vendor(b, *qkvo) for b in (SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION)]
    q, kv = (batch, heads, queries, size), (batch, kv_heads, keys, size)
    return times_us(calls, tensor_sets(dtype, q, kv, kv, q))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dtype", choices=DTYPES, default="fp16")
    dtype = DTYPES[parser.parse_args().dtype]
    for name, kinds, measure in ("gemm", GEMMS, gemm_times), ("fmha", ATTENTIONS, attention_times):
        ours = tiletune.Dispatcher(tiletune.load_registry(f"h100-{name}")), tiletune.kernel(name)
        for kind, shapes in kinds.items():
            rows = []
            for shape in shapes:
                routed, default, *vendors = measure(ours, dtype, *shape)
                best = min(vendors)
                rows.append((best / routed, best / default))
                print(f"  {shape}: vendor {best:.2f} us, registry {best / routed:.3f}, default {best / default:.3f}")
            routed, default = (f"{statistics.geometric_mean(r):.3f} ({min(r):.3f})" for r in zip(*rows, strict=True))
            print(f"{name} {kind}: geometric mean (least), registry {routed}, default {default}", flush=True)


if __name__ == "__main__":
    main()
