import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

# The compile would take many seconds.
ENDLESS = """
template <int Depth, long Path> struct Tree {
    static constexpr long leaves = Tree<Depth - 1, 2 * Path>::leaves + Tree<Depth - 1, 2 * Path + 1>::leaves;
};
template <long Path> struct Tree<0, Path> { static constexpr long leaves = 1; };
__global__ void kernel(long* out) { *out = Tree<20, 0>::leaves; }
"""

PROGRAM = """
import sys, time
from pathlib import Path
from tiletune.architectures import find_arch
from tiletune.build.builder import Builder
from tiletune.build.targets import toolchain_for_arch
from tiletune.model.launch import Source

build = Builder(toolchain_for_arch(find_arch(sys.argv[1]))).submit(Source(Path(sys.argv[2]), ["kernel"]))
time.sleep(0.5)
print("running" if build.running() else build.exception())
sys.exit(3)
"""


@pytest.mark.parametrize("arch", ["sm_90a", "gfx942"])
def test_an_exit_during_a_compile_is_clean_and_leaves_no_compiler(tmp_path, arch):
    source = tmp_path / "endless.hip"
    source.write_text(ENDLESS)
    result = subprocess.run([sys.executable, "-c", PROGRAM, arch, source], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (3, "running\n", "")
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            assert bytes(source) not in command.read_bytes()
