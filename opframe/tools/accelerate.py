"""`opframe accelerate`: a script runs in this process as it would under `python`."""

import atexit
import builtins
import importlib
import importlib.machinery
import os
import signal
import sys
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def run_accelerated(script: Path, args: Sequence[str], always: bool) -> None:
    reports: list[Any] = []

    def start() -> None:
        module = importlib.import_module("opframe.interop.torch.accelerate")
        reports.append(module.accelerate(always))

    def print_report(process: int = os.getpid()) -> None:
        if process == os.getpid() and sys.__stderr__:
            text = reports[0] if reports else "opframe took no calls: torch was never imported"
            print(text, file=sys.__stderr__)

    atexit.register(print_report)
    # A script may set OMP_NUM_THREADS and the like before it imports torch, so we do not import it.
    if "torch" in sys.modules:
        start()
    else:
        sys.meta_path.insert(0, AfterImport("torch", start))
    run_as_main(script, args)


class AfterImport:
    """An entry of `sys.meta_path` that calls a function once a module has been imported."""

    def __init__(self, name: str, then: Callable[[], None]) -> None:
        self.name, self.then = name, then

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self.name:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec: Any = next(filter(None, (other.find_spec(name, path) for other in others)), None)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def exec_module(module: types.ModuleType) -> None:
                del spec.loader.exec_module
                execute(module)
                sys.meta_path.remove(self)
                self.then()

            spec.loader.exec_module = exec_module
        return spec


def run_as_main(script: Path, args: Sequence[str]) -> None:
    """`runpy` would take `__main__` away at the script's end, while its threads still need it."""
    file = os.path.abspath(script)
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", file)
    vars(main).update(__file__=file, __loader__=loader, __cached__=None, __builtins__=builtins)
    sys.argv[:] = [os.fspath(script), *args]
    if not sys.flags.safe_path:
        sys.path[0] = str(script.resolve().parent)
    try:
        exec(compile(script.read_bytes(), file, "exec", dont_inherit=True), vars(main))
    except (Exception, KeyboardInterrupt) as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1)
