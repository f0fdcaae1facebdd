import gzip
import json
import math
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from tests.gui.synthetic import CHECK, measured
from tiletune.build.annotated import complaints
from tiletune.build.snapshots import restored
from tiletune.cli import main
from tiletune.errors import InputError
from tiletune.formats.study_file import read_study, save_study
from tiletune.model.kept import Kept, Recipe, SavedStudy, Snapshot
from tiletune.model.kernel import Resources
from tiletune.model.launch import Source
from tiletune.model.operator import FirstConfig
from tiletune.model.study import Demand, Study, Tune
from tiletune.paths import RESOURCES
from tiletune.plugins import Catalog
from tiletune.views import charts
from tiletune.views.code import Piece, folded
from tiletune.views.columns import cell_text, named_columns
from tiletune.views.listing import Listing, filtered, totals_line
from tiletune.views.report import Plot, as_html, as_markdown, study_report
from tiletune.views.results import Results
from tiletune.views.stars import Stars
from tiletune.views.summary import summarise
from tiletune.views.svg import chart_svg

FIXTURES = Path(__file__).parents[1] / "formats" / "fixtures"


@pytest.fixture(scope="module")
def gemm():
    return Catalog.load().operator("gemm")


def saved(*rows, name=""):
    workload = tuple(map(Demand, dict.fromkeys(m.problem for m in rows)))
    return SavedStudy(study=Study(operator="gemm", workload=workload, plan=Tune(), name=name), measurements=rows)


@pytest.fixture
def sweep(gemm):
    used = Resources(registers=168, shared_bytes=49152, occupancy=2)
    rows = (
        measured(gemm, 256, {"tile_m": 128}, 100.0, 120.0, final=True, resources=used),
        measured(gemm, 256, {"tile_m": 1280, "pad_m": True}, 50.0),
        measured(gemm, 512, {"tile_m": 128}, 7315.0, 7000.0, final=True),
        measured(gemm, 512, {"tile_m": 32}, None, status="wrong", message="Off by one."),
        measured(gemm, 256, {"tile_m": 32}, 60.0, final=True),
    )
    return Results.of(saved(*rows), gemm)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("us<120 tile_m=128", [0]),
        ("µs  ≤ 100 , TILE_M != 128", [1, 4]),
        ("us>=7,315", [2]),
        ("tile_m=32/1280,m=256", [1, 4]),
        ("vendor<1x", [2]),
        ("vendor=1.2", [0]),
        ("regs>128 lds=48 spills=0 occupancy<3", [0]),
        ("pad_m=on", [1]),
        ("status!=ok one", [3]),
        ("dtype=half activation=none m>256", [2, 3]),
        ("us<7,316,m=512,", [2]),
        ("wrong,512", [3]),
        ("brief", [1]),
        ("barred", [4]),
        ("★ m=256", [0]),
    ],
)
def test_filters(sweep, text, rows):
    listing = Listing()
    listing.text = text
    assert listing.rows(sweep).tolist() == rows


@pytest.mark.parametrize(
    "text", ["us<", "<3", "1<us<2", "speed>1", "us<2ms", "pipeline>2", "status=fine", "us<1/2", "us<nan"]
)
def test_a_filter_that_cannot_be_read_is_refused(sweep, text):
    listing = Listing()
    listing.text = text
    with pytest.raises(InputError):
        listing.rows(sweep)


@pytest.mark.parametrize("text", ["tile_m=32,128", "tile_m=128,32", "status=ok,wrong"])
def test_values_parted_by_commas_are_refused_with_the_way_to_write_them(sweep, text):
    with pytest.raises(InputError, match="A slash"):
        filtered(sweep, text)


def test_a_row_that_reads_faster_than_the_star_says_why_it_lost(sweep):
    stars = Stars(sweep)
    assert stars.rows == {0, 2}
    assert [stars.passed_over(row)[0] for row in (1, 4)] == ["brief", "barred"]
    assert stars.note() == "2 rows that read faster than ★ were wrong elsewhere or were timed briefly."


def test_a_star_is_still_explained_once_more_results_have_come(sweep, gemm):
    stars = Stars(sweep)
    note = stars.note(0)
    sweep.add(measured(gemm, 4096, {}, 10.0))
    assert stars.note(0) == note != ""


def test_totals_give_the_ratio_of_the_totals(sweep):
    [totals] = (section for section in summarise(sweep, 0.2) if section.title.startswith("Totals"))
    assert dict(zip(*totals.table(), strict=True))["vs vendor"].startswith(f"{7120 / 7415:.2f}")


def test_results_with_no_reference_are_nowhere_called_verified(gemm):
    rows = [measured(gemm, 256, {"tile_m": tile}, tile, warnings=(FirstConfig.caveat,)) for tile in (64, 128)]
    results = Results.of(saved(*rows), gemm)
    assert totals_line(results).startswith("2 results, only compared with the first config.")
    assert [cell_text(results, row, named_columns(results)["status"]) for row in (0, 1)] == ["agrees"] * 2
    assert FirstConfig.caveat in charts.point_text(results, 0)
    parts = study_report(results)
    assert (parts[1].title, parts[1].lines) == ("Not verified", [FirstConfig.caveat])
    assert "Verified" not in as_html(parts)
    assert all("Only compared with the first config" in part.svg for part in parts if isinstance(part, Plot))


def test_features_that_every_problem_has_are_said_once(gemm):
    rows = [measured(gemm, size, {}, 10.0) for size in (256, 512)]
    rows = [replace(m, problem=m.problem.replace(activation="relu")) for m in rows]
    rows[0] = replace(rows[0], problem=rows[0].problem.replace(bias=True))
    results, listing = Results.of(saved(*rows), gemm), Listing()
    assert results.problem_names() == ["256x256x256 bias", "512x512x512"]
    assert charts.caption(results) == "GEMM (activation=relu) on Test card"
    listing.text = "relu"
    assert listing.rows(results).tolist() == [0, 1]


def test_a_config_that_missed_some_problem_is_not_the_best_overall(gemm):
    def lines(*rows):
        return " ".join(summarise(Results.of(saved(*rows), gemm), 0.2)[0].lines)

    apart = measured(gemm, 256, {"tile_m": 32}, 10.0), measured(gemm, 512, {"tile_m": 64}, 20.0)
    assert "Best overall" not in lines(*apart)
    assert "Best overall: compv4 64x64x32" in lines(*apart, measured(gemm, 256, {"tile_m": 64}, 12.0))


def test_a_snapshot_and_its_results_change_apart(gemm):
    results = Results.of(saved(measured(gemm, 256, {}, 10.0)), gemm)
    first = results.snapshot()
    results.extend([measured(gemm, 512, {}, 20.0), measured(gemm, 256, {}, 12.0)])
    second = results.snapshot()
    second.set_resources(1, Resources(registers=64))
    assert [each["time"].tolist() for each in (first, results, second)] == [[10], [12, 20], [12, 20]]
    assert second["registers"][1] == 64 and math.isnan(results["registers"][1])


def test_plots_join_only_related_shapes_and_keep_labels_from_the_vendor(gemm):
    rows = [
        measured(gemm, size, {}, 10.0, vendor) for size, vendor in ((256, 12.0), (512, 8.0), (64, 12.0), (128, 12.0))
    ]
    rows[3] = replace(rows[3], problem=rows[3].problem.replace(k=96))
    results = Results.of(saved(*rows), gemm)
    ours, vendor = charts.per_shape(results, "tflops", False).traces
    assert vendor.segments() == ours.segments() == [0]
    assert ours.under == [False, True, False, False]
    assert 0 not in charts.per_shape(results, "speedup", False).y.span
    assert "vendor" in [trace.kind for trace in charts.roofline(results).traces]


def test_best_so_far_gives_reused_results_no_time(gemm):
    times = (9.0, 1e9 - 500, True), (8.0, 1e9 - 200, True), (7.0, 1e9, False), (6.0, 1e9 + 3, False)
    rows = [measured(gemm, 256, {"tile_m": int(us)}, us, measured_at=at, reused=reused) for us, at, reused in times]
    [trace] = charts.best_so_far(Results.of(saved(*rows), gemm), "time", False).traces
    assert trace.x.tolist() == [0, 0, 0, 3]


def test_a_report_stands_alone_and_keeps_names_as_text(sweep):
    sweep.title, sweep.note = "<script>x</script> a|b", "![](http://example.invalid/a.png)"
    parts = study_report(sweep)
    page, markdown = as_html(parts), as_markdown(parts, "r")
    assert "<script" not in page and not re.search(r"\b(src|href)=", page)
    assert all(word in page for word in ("Test card", "Vendor 1", "Off by one.", "tile_m=128"))
    assert (
        len([ElementTree.fromstring(svg) for svg in re.findall("<svg.*?</svg>", page)]) == markdown.count("\n![") == 4
    )
    assert r"\<script\>" in markdown and r"a\|b" in markdown


def test_a_study_file_holds_infinite_errors_and_no_folder_or_host(gemm, tmp_path):
    m = measured(gemm, 64, {}, None, status="wrong", log="/home/ann/k.hip:1", checks=(replace(CHECK, worst=math.inf),))
    m = replace(m, provenance=replace(m.provenance, device=replace(m.device, id="ssh://ann@box/cuda:0")))
    save_study(saved(m), path := tmp_path / "a.study")
    assert read_study(path).measurements[0].checks[0].worst > 1e38
    assert b"ann" not in gzip.decompress(path.read_bytes())


def test_damaged_and_newer_study_files_are_refused(gemm, tmp_path):
    save_study(saved(measured(gemm, 64, {}, 1.0)), path := tmp_path / "a.study")
    whole = path.read_bytes()
    newer = gzip.compress(gzip.decompress(whole).replace(b'"version":2', b'"version":3', 1))
    for content, reason in (whole[:-20], "damaged"), (b"", "not a study file"), (newer, "format version 3"):
        path.write_bytes(content)
        with pytest.raises(InputError, match=reason):
            read_study(path)


@pytest.mark.parametrize("name", ["study-v1.json.gz", "study-v2.study"])
def test_each_version_of_a_study_file_opens(name, tmp_path):
    assert main(["report", str(FIXTURES / name), "--out", str(tmp_path / "r.md")]) == 0
    assert "## Best on each problem" in (tmp_path / "r.md").read_text() and (tmp_path / "r-each-shape.svg").exists()


@pytest.mark.parametrize("name", ["plugin/../../x.h", "/tmp/x.h", "x.h"])
def test_a_kept_file_is_never_written_outside_its_folder(name):
    with pytest.raises(InputError, match="outside itself"):
        restored(Kept(Recipe("", Source(Path("plugin/k.hip"), ["k"])), Snapshot({name: ""})))


def test_complaints_of_both_compilers_have_their_lines():
    log = '/a/k.hip:3:7: error: no x\n  x = 1;\n/a/b/../k.h(12): warning #177-D: unused "y"\n'
    assert complaints(log) == [(Path("/a/k.hip"), 3, True, "no x"), (Path("/a/k.h"), 12, False, 'unused "y"')]


def test_a_long_line_of_a_difference_folds_between_words():
    rows = folded([(Piece("    if (first <= last) return total;"), Piece("short"))], 24)
    assert [[piece.text.strip() for piece in row] for row in rows] == [
        ["if (first <= last)", "short"],
        ["↪ return total;", ""],
    ]


def test_the_command_line_reads_a_study_file_as_the_window_does(capsys):
    def printed(*arguments):
        assert main(arguments) == 0
        return capsys.readouterr().out

    file = str(RESOURCES / "recorded" / "gemm.study")
    table = printed("query", file, "m=768")
    assert table.count("ok ★ ") == 1 and "ok, brief" in table
    [best] = json.loads(printed("analysis", file, "--where", "m=768", "--json"))["best"]
    assert best["problem"]["m"] == 768
    assert main(["analysis", file, "--where", "m=7"]) == 2
    profile = printed("profile", "gemm", "--study", file, "--problem", "m=768")
    assert "the vendor's speed (cuBLAS" in profile and "Levers: " in profile


def test_a_reports_sizes_break_where_they_would_run_together(gemm):
    results = Results.of(read_study(RESOURCES / "recorded" / "gemm.study"), gemm)
    words = [each.text for each in ElementTree.fromstring(chart_svg(charts.per_shape(results, "tflops", False), ""))]
    assert {"512x512x512", "1024x1024", "x1024", "780", "520"} <= set(words)


@pytest.mark.parametrize("place", ["gemm.hip:23:18", "gemm.hip(23)"])
def test_a_reason_has_the_compilers_error_without_the_folders_before_it(gemm, place):
    m = read_study(RESOURCES / "recorded" / "gemm.study").measurements[0]
    results = Results(gemm)
    results.add(replace(m, status="build_failed", timing=None, message=f"It failed. /a/b/{place}: error: x/y"))
    assert results.messages.items == [f"It failed. {place}: error: x/y"]
