"""Prints the seconds that `import opframe` takes, plus a workload's first call if one is named.

Run as `python -m benchmarks.first_call [BACKEND WORKLOAD]`. Nothing heavy may be imported first.
"""

import sys
import time


def time_first_call(backend: str = "cpu", name: str = "") -> float:
    if backend == "cuda":
        import torch  # the caller's, and not counted

    start = time.perf_counter()
    import opframe

    importing = time.perf_counter() - start
    if not name:
        return importing

    from .data import LARGE, make_data
    from .workloads import discover

    (workload,) = (workload for workload in discover() if workload.name == name)
    inputs = workload.inputs(make_data(backend, LARGE[backend]))
    wait = torch.cuda.synchronize if backend == "cuda" else lambda: None
    wait()
    start = time.perf_counter()
    opframe.run(workload.op, *inputs, **workload.attrs)
    wait()
    return importing + time.perf_counter() - start


if __name__ == "__main__":
    print(time_first_call(*sys.argv[1:]))
