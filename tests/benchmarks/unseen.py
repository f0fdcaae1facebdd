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
    (448, 448, 448), (904, 904, 904), (1920, 1920, 1920), (3400, 3400, 3400), (700, 5120, 5120), (2900, 12288, 4096),
    (1444, 8192, 3584), (1, 5120, 13824), (11, 7168, 7168), (40, 10240, 8192), (111, 18944, 3584),
]  # fmt: skip
# batch, query heads, key heads, queries, keys, head size, causal
ATTENTIONS = [
    (2, 10, 10, 90, 90, 128, False), (1, 14, 14, 450, 450, 128, False), (3, 10, 10, 1300, 1300, 64, False),
    (2, 24, 4, 1700, 1700, 128, True), (1, 24, 24, 5000, 5000, 128, False), (3, 48, 8, 1, 7000, 128, False),
    (20, 28, 4, 1, 3300, 128, False),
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
