"""How much a file may hold. Each limit is far above real use, and is refused before the work is done."""

MAX_TREE_BYTES = 100 * 2**20
MAX_DEPTH = 64
# Values that a YAML file's aliases stand for, were they written out.
MAX_ALIASED_VALUES = 1_000_000
MAX_LINE_CHARS = 2**20
MAX_PROBLEMS = 200_000
MAX_CALLS = 10**15
# Skipped or simplified rows past this many are counted, not listed.
MAX_REMARKS = 10_000
