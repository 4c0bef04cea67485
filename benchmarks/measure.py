"""One workload from inputs to a row of figures: check, weigh, time, check again, then the peers."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import opframe

from . import peers
from .checking import check
from .data import count_bytes, make_data
from .machine import Machine
from .results import PeerFigure, Row
from .targets import Evidence
from .timing import WARM_UP_CALLS, Contender, time_call
from .workload import Peer, Workload

SCRATCH_LIMIT = 64 * 2**20

Copies = list[Sequence[Any]]


@dataclass
class Bench:
    machine: Machine
    libraries: Collection[str]  # whose peers to run
    large: int  # the length of a large input
    budget: float  # seconds for each figure
    times: dict[str, float] = field(default_factory=dict)  # opframe's so far, in µs

    def measure(self, workload: Workload) -> Row:
        """A failure is noted in the row, so that it does not end the run."""
        row = Row(name=workload.name, position=workload.position, elements=workload.elements)
        try:
            copies = self.make_copies(workload)
            self.measure_opframe(workload, copies, row)
        except Exception as error:
            if isinstance(error, ModuleNotFoundError) and error.name in peers.PACKAGES:
                row.skipped = describe(error)
            else:
                row.error = describe(error)
            return row
        row.peers = [self.measure_peer(peer, workload, copies) for peer in self.peers_of(workload)]
        if target := getattr(workload, self.machine.backend):
            timed = {peer.name: peer.us for peer in row.peers if peer.us}
            evidence = Evidence(self.machine.bandwidth, row.floor_us, timed, self.times)
            row.target_us = target.resolve(evidence)
        return row

    def rehearse(self, workload: Workload) -> None:
        """Make each call once whose compiled kernels are kept on disk."""
        self.machine.release()
        copies = [self.make_inputs(workload)]
        self.contender(workload, workload.route, copies).call_once()
        for peer in self.peers_of(workload):
            if peers.LIBRARIES[peer.library].caches and not peer.skipped:
                self.contender(workload, peer, copies).call_once()

    def peers_of(self, workload: Workload) -> list[Peer]:
        wanted = (peer for peer in workload.peers if peer.library in self.libraries)
        return [peer for peer in wanted if peers.runs_on(peer, self.machine.backend)]

    def make_inputs(self, workload: Workload) -> Sequence[Any]:
        return workload.inputs(make_data(self.machine.backend, self.large))

    def make_copies(self, workload: Workload) -> Copies:
        """Equal inputs at different addresses: each is made from the same seed."""
        first = self.make_inputs(workload)
        count = self.machine.count_copies(count_bytes(first))
        return [first, *(self.make_inputs(workload) for _ in range(count - 1))]

    def contender(self, workload: Workload, peer: Peer | None, copies: Copies) -> Contender:
        """A peer's calls, or with None those of plain `opframe.run`."""
        if peer:
            return peers.prepare(peer, workload, copies, self.machine)
        scope: Any = opframe.deferred_checks if workload.deferred else contextlib.nullcontext
        function = partial(opframe.run, workload.op, **workload.attrs)
        return Contender(function, workload.turns(copies), self.machine.wait, scope)

    def measure_opframe(self, workload: Workload, copies: Copies, row: Row) -> None:
        ours = self.contender(workload, workload.route, copies)
        if self.machine.backend == "cuda":
            ours = replace(ours, min_warm_up=WARM_UP_CALLS)
        inputs, result = ours.call_once()
        check(workload, inputs, result)

        input_bytes, output_bytes = count_bytes(inputs), count_bytes(result)
        del result
        row.bytes = input_bytes + output_bytes - count_bytes([inputs[i] for i in workload.unread])
        row.floor_us = 1e6 * row.bytes / self.machine.bandwidth
        row.scratch = max(0, self.machine.peak_bytes(ours.call_once) - output_bytes)
        row.scratch_limit = max(SCRATCH_LIMIT, workload.scratch_per_input * input_bytes)
        seconds = time_call(ours, self.budget)
        check(workload, *ours.call_once())  # A repeated call is replayed, and the first was not.
        row.us = self.times[workload.name] = 1e6 * seconds

    def measure_peer(self, peer: Peer, workload: Workload, copies: Copies) -> PeerFigure:
        if peer.skipped:
            return PeerFigure(name=peer.name, skipped=peer.skipped)
        try:
            seconds = time_call(self.contender(workload, peer, copies), self.budget)
        except Exception as error:
            return PeerFigure(name=peer.name, skipped=describe(error))
        return PeerFigure(name=peer.name, us=1e6 * seconds)


def describe(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"{error.name} is not installed"
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
