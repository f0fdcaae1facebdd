"""Jobs for the faulty operators."""

from tiletune.measure.bench import Job
from tiletune.model.measurement import Method
from tiletune.model.values import Values
from tiletune_fmha.problem import FmhaProblem
from tiletune_gemm.problem import GemmProblem


def _job(operator, problem, configs, brief=True, cutoff_us=None, **method):
    configs = tuple(map(Values, configs))
    return Job(
        operator=operator, problem=problem, configs=configs, method=Method(**method), brief=brief, cutoff_us=cutoff_us
    )


def _configs(faults):
    return [{"fault": fault, "twin": twin} for twin, fault in enumerate(faults, 1)]


def gemm(*faults, problem="m=5,n=7,k=48", **options):
    return _job("faulty_gemm", GemmProblem.parse(problem), _configs(faults), **options)


def fmha(*faults, problem, **options):
    return _job("faulty_fmha", FmhaProblem.parse(f"batch=1,nhead=1,hdim=64,{problem}"), _configs(faults), **options)


def transfer(*configs, **keys):
    problem = Values({"rows": 3, "columns": 7, "dtype": "fp16", "reference": "plain"} | keys)
    return _job("transfer", problem, [{"skipped": -1, "nudged": -1, "extra": 0} | config for config in configs or [{}]])


def statuses(measurements):
    return [measurement.status for measurement in measurements]
