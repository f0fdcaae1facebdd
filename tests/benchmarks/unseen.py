"""Shapes that no shipped registry was tuned on, through `Dispatcher` and `kernel`, against PyTorch under its own timer.

    python tests/benchmarks/unseen.py

Each figure is the vendor's time over ours. Graphs rotate through inputs of twice the L2 cache, and replay in turns.
"""

import statistics

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

import tiletune

GEMMS = [
    (384, 384, 384), (768, 768, 768), (1536, 1536, 1536), (3000, 3000, 3000), (777, 5120, 3584), (3333, 11008, 4096),
    (1, 4096, 11008), (7, 5120, 5120), (48, 7168, 8192), (100, 14336, 4096),
]  # fmt: skip
# batch, query heads, key heads, queries, keys, head size, causal
ATTENTIONS = [
    (3, 6, 6, 100, 100, 128, False), (1, 12, 12, 400, 400, 128, False), (2, 12, 12, 1500, 1500, 64, False),
    (3, 16, 4, 1900, 1900, 128, True), (1, 24, 24, 5000, 5000, 128, False), (4, 32, 4, 1, 9000, 128, False),
    (24, 40, 8, 1, 2500, 128, False),
]  # fmt: skip


def input_sets(*shapes):
    def one():
        return [torch.randn(shape, device="cuda", dtype=torch.float16) for shape in shapes]

    first = one()
    count = -(-2 * torch.cuda.get_device_properties(0).L2_cache_size // sum(tensor.nbytes for tensor in first))
    return [first, *(one() for _ in range(max(count, 2) - 1))]


def times_us(calls, sets):
    count, graphs = max(len(sets), 8), []
    expected = calls[-1](*sets[0]).float()
    for call in calls:
        assert (call(*sets[0]).float() - expected).norm() < 2e-3 * expected.norm()
        graphs.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(graphs[-1]):
            for index in range(count):
                call(*sets[index % len(sets)])
    samples = [[] for _ in graphs]
    for _ in range(16):
        for graph, own in zip(graphs, samples, strict=True):
            start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            start.record()
            graph.replay()
            stop.record()
            stop.synchronize()
            own.append(start.elapsed_time(stop) * 1e3 / count)
    return [statistics.median(own[1:]) for own in samples]


def gemm_times(ours, m, n, k):
    calls = [lambda a, b, call=call: call(a, b.T) for call in (*ours, torch.mm)]
    return times_us(calls, input_sets((m, k), (n, k)))


def attention_times(ours, batch, heads, kv_heads, queries, keys, size, causal):
    def vendor(back_end, *qkv):
        with sdpa_kernel(back_end):
            return scaled_dot_product_attention(*qkv, is_causal=causal, enable_gqa=heads != kv_heads)

    calls = [lambda *qkv, call=call: call(*qkv, mask="top_left" if causal else "none") for call in ours]
    calls += [lambda *qkv, b=b: vendor(b, *qkv) for b in (SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION)]
    return times_us(calls, input_sets((batch, heads, queries, size), *[(batch, kv_heads, keys, size)] * 2))


def main():
    for name, shapes, measure in ("gemm", GEMMS, gemm_times), ("fmha", ATTENTIONS, attention_times):
        ours = tiletune.Dispatcher(tiletune.load_registry(f"h100-{name}")), tiletune.kernel(name)
        rows = []
        for shape in shapes:
            routed, default, *vendors = measure(ours, *shape)
            best = min(vendors)
            rows.append((best / routed, best / default))
            print(f"{name} {shape}: vendor {best:.2f} us, registry {best / routed:.3f}, default {best / default:.3f}")
        routed, default = map(statistics.geometric_mean, zip(*rows, strict=True))
        print(f"{name}: geometric mean, registry {routed:.3f}, default {default:.3f}", flush=True)


if __name__ == "__main__":
    main()
