"""How long a large hipblaslt-bench log takes to read, against a bare loop over its lines, and in how much memory.

python tests/benchmarks/log_reading.py [MEGABYTES]
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

from tiletune.formats.workloads import read_workload
from tiletune.plugins import Catalog

COMMAND = (
    "hipblaslt-bench --api_method c -m 1280 -n {0} -k 5120 --lda 5120 --ldb 5120 --ldc 1280 --ldd 1280 --stride_a 0 "
    "--stride_b 0 --stride_c 0 --stride_d 0 --alpha 1.000000 --beta 0.000000 --transA T --transB N --batch_count 1 "
    "--a_type bf16_r --b_type bf16_r --c_type bf16_r --d_type bf16_r --scale_type f32_r --compute_type f32_r\n"
)


def peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main(megabytes="500"):
    catalog, block = Catalog.load(), "".join(map(COMMAND.format, range(1, 2001)))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "server.log"
        with path.open("w") as file:
            file.writelines(block for _ in range(int(megabytes) * 10**6 // len(block)))
        before, start = peak_mib(), time.process_time()
        with path.open() as file:
            lines = sum(1 for _ in file)
        bare = time.process_time() - start
        workload = read_workload(path, "gemm", catalog).workload
        read = time.process_time() - start - bare
    assert sum(demand.count for demand in workload) == lines
    print(f"{megabytes} MB, {lines:,} calls of {len(workload):,} problems: {read:.1f} CPU-seconds")
    print(f"{read / bare:.1f} times a bare loop over the lines; peak memory grew by {peak_mib() - before:.0f} MiB")


if __name__ == "__main__":
    main(*sys.argv[1:])
