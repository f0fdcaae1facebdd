"""Runs each route of some registries on the GPU through `Dispatcher`, and checks that repeated runs give the same bits.

    python tests/benchmarks/winners.py [--runs N] REGISTRY...
    compute-sanitizer --tool memcheck python tests/benchmarks/winners.py --runs 1 REGISTRY...

Exits with 1 if any run differs from the first.
"""

import argparse
import os
import sys

# The sanitizer sees an overrun only at the edge of an allocation, so each tensor gets its own.
os.environ.setdefault("PYTORCH_NO_CUDA_MEMORY_CACHING", "1")

import torch

import tiletune
from tiletune.model.tensor import DTYPES
from tiletune.plugins import Catalog


def random_like(tensor):
    flat = torch.randn(tensor.elements, device="cuda", dtype=getattr(torch, DTYPES[tensor.dtype].torch_name))
    return flat.as_strided(tensor.shape, tensor.strides)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("registries", nargs="+")
    parser.add_argument("--runs", type=int, default=100)
    options, catalog, unsteady, count = parser.parse_args(), Catalog.load(), 0, 0
    for registry in map(tiletune.load_registry, options.registries):
        dispatch = tiletune.Dispatcher(registry)
        for route in registry.routes:
            operator = catalog.operator(route.operator)
            tensors = operator.tensors(operator.problem_type(route.problem)).values()
            inputs = [random_like(tensor) for tensor in tensors if not tensor.output]
            extra = {"mask": route.problem["mask"]} if "mask" in route.problem else {}
            first = dispatch(*inputs, **extra)
            again, differs = torch.empty_like(first), torch.zeros((), dtype=torch.bool, device="cuda")
            for _ in range(options.runs - 1):
                dispatch(*inputs, out=again.fill_(float("nan")), **extra)
                differs |= (again.view(torch.int16) != first.view(torch.int16)).any()
            count += 1
            if differs.item():
                unsteady += 1
                print(f"differs: {route.problem}")
    print(f"{count} routes, {options.runs} runs each, {unsteady} with differing bits")
    return bool(unsteady)


if __name__ == "__main__":
    sys.exit(main())
