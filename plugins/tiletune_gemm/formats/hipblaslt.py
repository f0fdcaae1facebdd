"""hipBLASLt's logs: hipblaslt-bench commands amid any other output, and its YAML."""

import re
from collections.abc import Iterator
from functools import lru_cache

from tiletune.sdk import InputError, Node, cells, interchange
from tiletune_gemm.formats import blas

_PROGRAM = "hipblaslt-bench"
_COMMAND = rf"{_PROGRAM}(?:\.exe)?(?=\s+(?:\\\s+)?-)"
_SHORT = {"sizem": "m", "sizen": "n", "sizek": "k", "r": "precision", "f": "function"}
_FLAG = re.compile(r"--?([A-Za-z]\w*)(?:=(.*))?")
# What `sort | uniq -c` puts in front of a line.
_COUNTED = re.compile(r" *([0-9]{1,15}) (?:\S*/)?")
_MAX_CONTINUED_LINES = 100
_CALL_LINE = r"- \{ ?\"?function\b.*"

_plain_name = lru_cache(1024)(cells.plain_name)


class BenchLog:
    name = "hipblaslt-bench log"
    operator = "gemm"

    def recognises(self, document: interchange.Document) -> bool:
        return document.contains(rf"{_COMMAND}(?:.|\\\n){{0,500}}\s(?:-m|--sizem)[\s=]")

    def read(self, document: interchange.Document, options: interchange.ModelOptions) -> Iterator[interchange.Finding]:
        yield blas.NOTE
        split = re.compile(_COMMAND).split
        # A long log repeats a few commands.
        parse = lru_cache(2**14)(_command)
        for number, line in _command_lines(document):
            before, *commands = split(line)
            repeats = int(counted[1]) if before and (counted := _COUNTED.fullmatch(before)) else 1
            for command in commands:
                found = parse(command)
                if isinstance(found, interchange.Shape):
                    yield interchange.Shape(number, found.problem, found.calls * repeats, found.simplified)
                else:
                    yield interchange.Skip(number, found.reason)


class BenchYaml:
    name = "hipBLASLt YAML"
    operator = "gemm"

    def recognises(self, document: interchange.Document) -> bool:
        keys = (
            rf"""(?im)(?:^|[\s{{,])["']?{key}["']?\s*:\s""" for key in ("m", "n", "k", "(?:transA|a_type|function)")
        )
        return all(re.search(key, document.head) for key in keys) or document.contains(_CALL_LINE)

    def read(self, document: interchange.Document, options: interchange.ModelOptions) -> Iterator[interchange.Finding]:
        yield blas.NOTE
        try:
            root = document.yaml()
        except InputError as refusal:
            # A profile that was written to the terminal has one call a line, amid the program's own output.
            if not document.contains(_CALL_LINE):
                raise
            root = document.yaml(only_lines=_CALL_LINE)
            yield f"The file as a whole is not YAML, so only its lines of the form `- {{...}}` were read. {refusal}"
        for call in _calls(root):
            arguments = {_plain_name(key): value for key, value in call.object().items() if value is not None}
            if lists := [name for name in ("m", "n", "k") if isinstance(arguments.get(name), list)]:
                yield interchange.Skip(call.line or call.path, f"{lists[0]} is a list: a grouped GEMM cannot be run.")
                continue
            try:
                yield blas.blas_call(call.line or call.path, {name: str(v).strip() for name, v in arguments.items()})
            except ValueError as error:
                raise call.error(f"is broken: {error}") from None


def _calls(root: Node) -> Iterator[Node]:
    if isinstance(root.value, list):
        return (call for call in root if call)
    return iter(root.first_of("tests", "problems").items() or [root])


def _command_lines(document: interchange.Document) -> Iterator[tuple[int, str]]:
    """The lines that name the program, each joined to those that a backslash continues it on."""
    lines = document.lines()
    for number, line in lines:
        if _PROGRAM in line and not line.startswith("#"):
            for _ in range(_MAX_CONTINUED_LINES):
                if not line.rstrip().endswith("\\"):
                    break
                line = f"{line.rstrip()[:-1]} {next(lines, (0, ''))[1]}"
            yield number, line


def _command(text: str) -> interchange.Shape | interchange.Skip:
    arguments: dict[str, str] = {}
    name = ""
    for word in cells.tidy(text).split():
        if flag := _FLAG.fullmatch(word):
            name = _plain_name(flag[1])
            name = _SHORT.get(name, name)
            if name == "m" and name in arguments:
                return interchange.Skip(0, "-m is given twice: a grouped GEMM, or two commands run together.")
            arguments[name] = flag[2] or "true"
        elif name:
            arguments[name] = word.strip("\"';")
            name = ""
    try:
        return blas.blas_call(0, arguments)
    except ValueError as error:
        # A log may be cut short, or mixed with another process's, so one bad line spoils nothing else.
        return interchange.Skip(0, f"The command is broken: {error}.")
