import csv
import io
import json
import math

import pytest
from msgspec.structs import replace

from tiletune.formats.results import results_csv, results_json, safe_cell
from tiletune.formats.saved_results import results_from_json
from tiletune.model.hardware import DeviceInfo
from tiletune.model.measurement import Check, Clocks, Measurement, Method, Provenance, Timing, Work
from tiletune.model.values import Values

RIGHT = Measurement(
    operator="gemm",
    problem=Values(m=8),
    signature=Values(),
    config=Values(pad=True, block_per_cu=-1),
    provenance=Provenance(device=DeviceInfo("sim:gfx942", "Simulator", "gfx942", True)),
    method=Method(),
    work=Work(4_000_000, 1000),
    status="ok",
    timing=Timing(time_us=2.0, spread_us=0.0, samples_us=(2.0,)),
)
NOT_A_NUMBER = Check(tensor="c", case="random", rtol=0, atol=0, max_abs_error=math.nan, max_rel_error=math.inf, worst=9)
WRONG = replace(RIGHT, status="wrong", series="=1+1", message='a, "b"\nc', checks=(NOT_A_NUMBER,))


def test_json_has_figures_only_for_right_kernels():
    right, wrong = json.loads(results_json([RIGHT, WRONG]), parse_constant=pytest.fail)["results"]
    expected = {"problem": {"m": 8}, "status": "ok", "message": "", "time_us": 2, "tflops": 2, "reused": False}
    assert right.items() >= (expected | {"simulated": True, "config": {"pad": True, "block_per_cu": -1}}).items()
    assert (wrong["time_us"], wrong["tflops"], wrong["max_abs_error"]) == (None, None, None)


def test_json_gives_the_tolerances_and_reads_back_with_its_environment():
    check = Check(tensor="c", case="random", rtol=0.25, atol=0.5, max_abs_error=0, max_rel_error=0, worst=0)
    taken = replace(RIGHT, checks=(check,), clocks=Clocks(1500, 2600, ("power",)), final=True)
    [record], [back] = json.loads(results_json([taken]))["results"], results_from_json(results_json([taken]))
    assert (record["rtol"], record["atol"]) == (0.25, 0.5)
    assert (back.clocks, back.final, back.provenance, back.time_us) == (taken.clocks, True, taken.provenance, 2)


def test_csv_keeps_numbers_and_defuses_formulas():
    right, wrong = csv.DictReader(io.StringIO(results_csv([RIGHT, WRONG]), newline=""))
    assert (right["m"], right["pad"], right["block_per_cu"], right["time_us"]) == ("8", "true", "-1", "2.0")
    assert (wrong["series"], wrong["message"], wrong["time_us"]) == ("'=1+1", WRONG.message, "")


@pytest.mark.parametrize("text", ["=A1", "+A1", "-A1", "@A1", " =A1", "\t=A1", "\r=A1", "x;=A1"])
def test_no_cell_starts_a_formula(text):
    assert not any(part.lstrip().startswith(tuple("=+-@")) for part in safe_cell(text).split(";"))
