"""Work in other processes, so that a crash, a hang or a dead CUDA context costs one workload."""

import multiprocessing
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

SPAWN = multiprocessing.get_context("spawn")  # CUDA does not survive a fork

Producer = Callable[[Sequence[str]], Iterable[Any]]


class Lost(NamedTuple):
    """Stands for the result that a worker did not give."""

    reason: str


def serve(produce: Producer, names: Sequence[str], pipe: Connection) -> None:
    for result in produce(names):
        pipe.send(result)
    pipe.send(None)


def receive(pipe: Connection, worker: Any, limit: float) -> Any:
    if not pipe.poll(limit):
        return Lost(f"no result after {limit} s")
    try:
        return pipe.recv()
    except EOFError:
        worker.join(limit)
        return Lost(f"the process ended with status {worker.exitcode}")


def supervise(produce: Producer, names: Sequence[str], limit: float) -> Iterator[tuple[str, Any]]:
    """Each name with its result, or with `Lost` if its worker died or took over `limit` seconds.

    `produce(names)` runs in a worker. It yields once when it is ready, which comes out under the
    name "", and then once for each name. If it stops short, a new worker takes the rest.
    """
    waiting = deque(names)
    while waiting:
        pipe, far_end = SPAWN.Pipe(duplex=False)
        worker = SPAWN.Process(target=serve, args=(produce, list(waiting), far_end))
        worker.start()
        far_end.close()
        try:
            if isinstance(result := receive(pipe, worker, limit), Lost):
                sys.exit(f"The benchmark's worker did not start: {result.reason}")
            yield "", result
            while waiting and not isinstance(result, Lost):
                if (result := receive(pipe, worker, limit)) is None:
                    break
                yield waiting.popleft(), result
        finally:
            worker.kill()
            worker.join()
            pipe.close()


def attempt_all(
    function: Callable[..., None], calls: Sequence[Sequence[Any]], processes: int, limit: float
) -> None:
    """Make the calls side by side, for at most `limit` seconds. Errors are lost."""
    with SPAWN.Pool(min(processes, len(calls))) as pool:
        pool.starmap_async(function, calls, chunksize=1).wait(limit)
