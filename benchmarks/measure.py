"""One workload from inputs to a row of figures: check, time, weigh, then the peers."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import opframe

from . import peers
from .checking import check
from .data import count_bytes, make_data
from .machine import Machine
from .results import PeerFigure, Row
from .targets import Evidence
from .timing import Contender, time_call
from .workload import Peer, Workload

SCRATCH_LIMIT = 64 * 2**20


@dataclass
class Bench:
    machine: Machine
    libraries: Collection[str]  # whose peers to run
    large: int  # the length of a large input
    budget: float  # seconds for each figure
    times: dict[str, float] = field(default_factory=dict)  # opframe's so far, in µs

    def measure(self, workload: Workload) -> Row:
        """A failure is noted in the row, so that it does not end the run."""
        row = Row(name=workload.name)
        try:
            copies = self.make_copies(workload)
            self.measure_opframe(workload, copies, row)
        except Exception as error:
            row.error = describe(error)
            return row
        row.peers = [
            self.measure_peer(peer, workload, copies)
            for peer in workload.peers
            if peer.library in self.libraries and peers.runs_on(peer, self.machine.backend)
        ]
        if target := getattr(workload, self.machine.backend):
            timed = {peer.name: peer.us for peer in row.peers if peer.us}
            evidence = Evidence(self.machine.bandwidth, row.floor_us, timed, self.times)
            row.target_us = target.resolve(evidence)
        return row

    def make_copies(self, workload: Workload) -> list[Sequence[Any]]:
        """Equal inputs at different addresses: each is made from the same seed."""

        def make() -> Sequence[Any]:
            return workload.inputs(make_data(self.machine.backend, self.large))

        first = make()
        count = self.machine.count_copies(count_bytes(first))
        return [first, *(make() for _ in range(count - 1))]

    def measure_opframe(self, workload: Workload, copies: list[Sequence[Any]], row: Row) -> None:
        calls = [partial(opframe.run, workload.op, *inputs, **workload.attrs) for inputs in copies]
        scope: Any = opframe.deferred_checks if workload.deferred else contextlib.nullcontext
        inputs = copies[0]
        with scope():
            result = calls[0]()
        check(workload, inputs, result)

        input_bytes, output_bytes = count_bytes(inputs), count_bytes(result)
        del result
        row.bytes = input_bytes + output_bytes - count_bytes([inputs[i] for i in workload.unread])
        row.floor_us = 1e6 * row.bytes / self.machine.bandwidth
        row.scratch = max(0, self.machine.peak_bytes(calls[0]) - output_bytes)
        row.scratch_limit = max(SCRATCH_LIMIT, workload.scratch_per_input * input_bytes)
        row.us = 1e6 * time_call(Contender(calls, self.machine.wait, scope), self.budget)
        self.times[workload.name] = row.us

    def measure_peer(
        self, peer: Peer, workload: Workload, copies: list[Sequence[Any]]
    ) -> PeerFigure:
        if peer.skipped:
            return PeerFigure(name=peer.name, skipped=peer.skipped)
        try:
            contender = peers.prepare(peer, copies, workload.attrs, self.machine)
            return PeerFigure(name=peer.name, us=1e6 * time_call(contender, self.budget))
        except ModuleNotFoundError as error:
            return PeerFigure(name=peer.name, skipped=f"{error.name} is not installed")
        except Exception as error:
            return PeerFigure(name=peer.name, skipped=describe(error))


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
