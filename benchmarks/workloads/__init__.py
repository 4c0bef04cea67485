"""One file for each op or family of ops. Each lists its cases in `WORKLOADS`."""

import importlib
import pkgutil

from ..workload import Workload

# These come first, before the peers' libraries have started threads of their own.
CALLS = "call"


def discover() -> list[Workload]:
    names = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
    found = [workload for name in names for workload in importlib.import_module(name).WORKLOADS]
    return sorted(found, key=lambda workload: workload.family != CALLS)
