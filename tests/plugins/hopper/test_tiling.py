"""How the hopper GEMM's tiles cover a problem, and how decoding attention fills the card."""

import random

import pytest

from tiletune.architectures import find_arch
from tiletune.model import rules
from tiletune.sdk import resident_clusters
from tiletune_gemm.hopper.tiling import Cover, Tiling
from tiletune_gemm.problem import GemmProblem

H100 = find_arch("sm_90a")


def heights(cover, cluster):
    return [cover.width - 8 * (tile < cover.narrow_tiles) for tile in range(cover.patches_m * cluster[0])]


def test_swapped_tiles_share_out_every_row_once_and_fit_their_stage():
    rng = random.Random(2)
    for _ in range(2000):
        sizes = {"m": int(2 ** rng.uniform(0, 16)), "n": 8 * int(2 ** rng.uniform(0, 12)), "batch": rng.randint(1, 3)}
        tiling = Tiling(rng.randrange(16, 257, 16), rng.choice([64, 128, 192, 256]), swap_ab=True)
        cluster = rng.choice([(1, 1), (1, 2), (2, 1), (3, 1), (4, 2), (2, 4)])
        cover = tiling.cover(GemmProblem.parse(sizes), cluster, rng.choice([2, 114, 132]))
        rows = heights(cover, cluster)
        assert 0 <= sum(rows) - sizes["m"] < 8
        assert min(rows) >= 0
        # Every tile loads as many rows as the last, so no load starts further outside A than that one's end.
        assert rows[-1] == cover.width <= tiling.tile_m


@pytest.mark.parametrize(
    ("problem", "rounds", "rows"),
    [
        ("m=700,n=5120", 1, [232, 232, 240]),
        ("m=1444,n=8192", 3, [240] * 5 + [248]),
        ("m=2048,n=4096", 2, [256] * 8),
        # Sixteen tiles of 256 would leave most of a 28th round empty.
        ("m=4096,n=28672", 29, [240] * 15 + [248] * 2),
    ],
)
def test_swapped_tiles_shrink_to_fill_their_rounds(problem, rounds, rows):
    cover = Tiling(256, 128, swap_ab=True).cover(GemmProblem.parse(problem), (1, 1), 132)
    assert (cover.rounds, heights(cover, (1, 1))) == (rounds, rows)


@pytest.mark.parametrize(("patches_m", "rows"), [(3, 3), (9, 9), (13, 7), (16, 8), (33, 9)])
def test_no_strip_is_left_with_a_row_or_two(patches_m, rows):
    assert Cover(patches_m, 1, patches_m, 1, 128, 0).strip_rows(8) == rows


def test_an_h100_runs_fewer_blocks_in_large_clusters():
    assert [size * resident_clusters(132, size) for size in (1, 2, 4, 8, 16)] == [132, 132, 120, 120, 112]


def test_decoding_with_a_few_more_heads_than_multiprocessors_takes_no_second_round(catalog):
    fmha = catalog.operator("fmha")
    problem = fmha.problem_type.parse("batch=17,nhead_q=32,nhead_k=8,seqlen_q=1,seqlen_k=3000,hdim=128")
    config = rules.complete(fmha, H100, problem, {})
    assert config.takes_one_tile
    assert 17 * 8 * config["split_kv"] <= 2 * 132
    assert 2 * fmha.shared_bytes(H100, problem, config) < H100.shared_bytes
