"""One set of test inputs on the device, with its right answers."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from tiletune.device.base import Enqueue
from tiletune.measure import references
from tiletune.measure.checker import Checker
from tiletune.measure.memory import POISON, Region, case_bytes, original_bytes, padded
from tiletune.model.tensor import DTYPES, Array, Tensor, Tolerance


class Case:
    """For each tensor, its copies and its original: the input as it was made, or the output's right answer."""

    def __init__(self, checker: Checker, name: str, path: Path, tensors: Mapping[str, Tensor], copies: int) -> None:
        self.name = name
        self.tensors = tensors
        self.outputs = [name for name, tensor in tensors.items() if tensor.output]
        self.regions: dict[str, Region] = {}
        self._path = path
        self._checker = checker
        self._device = checker.device
        self._originals: dict[str, int] = {}
        self._scales: dict[str, tuple[int, int]] = {}
        self._memory = address = self._device.allocate(case_bytes(tensors, copies))
        for key, tensor in tensors.items():
            self.regions[key] = Region.of(tensor, copies, address)
            self._originals[key] = address + self.regions[key].span
            address = self._originals[key] + padded(original_bytes(tensor))

    def load(self) -> None:
        """Sets every byte afresh from the disk, which also undoes whatever a bad kernel did."""
        references.read(self._path, self._upload)
        for name, region in self.regions.items():
            self._device.fill(region.start, region.guard_byte, region.span)
            if name not in self.outputs:
                self._checker.run([self._checker.set_copies(region, original=self._originals[name])])
        self._device.synchronize()

    def close(self) -> None:
        for address in self._memory, *(address for address, _ in self._scales.values()):
            self._device.free(address)

    def placed(self, copy: int) -> dict[str, Tensor]:
        return {name: tensor.at(self.regions[name].address(copy)) for name, tensor in self.tensors.items()}

    def poison(self, copies: int, *, again: bool = False) -> list[Enqueue]:
        """Integers have no NaN, and any poison could be the right answer, so theirs differs the second time."""
        return [
            self._checker.set_copies(
                replace(self.regions[name], copies=copies),
                byte=0x7F if again and not DTYPES[self.tensors[name].dtype].floating else POISON,
            )
            for name in self.outputs
        ]

    def warm(self) -> list[Enqueue]:
        return [self._checker.read_through(region.address(), region.nbytes) for region in self.regions.values()]

    def checks(self, copies: int, tolerances: Mapping[str, Tolerance]) -> list[Enqueue]:
        """Compares the first `copies` of each output, and looks for damage everywhere. A slot for each tensor."""
        launches = []
        for slot, (name, tensor) in enumerate(self.tensors.items()):
            region, original = self.regions[name], self._originals[name]
            launches.append(self._checker.find_damage(region, slot, original=original, kept=not tensor.output))
            if tensor.output:
                scales, count = self._scales[name]
                used, run = replace(region, copies=copies), tensor.elements // count
                launches.append(
                    self._checker.compare(used, slot, tensor.dtype, original, scales, run, tolerances[name])
                )
        return launches

    def download(self, name: str, copy: int) -> tuple[Array, Array, Array]:
        """An output, its right answer and its scales, flat and in the order of memory."""
        tensor, (scales_address, count) = self.tensors[name], self._scales[name]
        got = np.empty(tensor.elements, DTYPES[tensor.dtype].numpy)
        want, scales = np.empty(tensor.elements, references.exact_type(tensor)), np.empty(count, np.float32)
        self._device.download(self.regions[name].address(copy), got)
        self._device.download(self._originals[name], want)
        self._device.download(scales_address, scales)
        return got, want, scales

    def _upload(self, part: references.Part, offset: int, chunk: Array) -> None:
        if part.scale and part.tensor not in self._scales:
            self._scales[part.tensor] = self._device.allocate(part.nbytes), part.nbytes // 4
        address = self._scales[part.tensor][0] if part.scale else self._originals[part.tensor]
        self._device.upload(address + offset, chunk)
