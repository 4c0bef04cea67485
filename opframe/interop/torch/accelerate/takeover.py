"""One operator of torch's while it is ours.

Only looking at a call costs more than torch's smallest calls do. So an operator whose calls keep
being left is given back to torch for a while, which doubles each time.
"""

import collections
import os
import threading
import time
from typing import Any

import torch

from ..internals import TORCH
from .report import OPEN

# The µs that a call costs when it is left: torch goes into Python and comes out again.
LEFT_COST = 10
# The same, if its stand-in began and gave up.
FAILED_COST = 50
# The µs that an operator may lose, net of what its taken calls save, in `PERIOD` seconds: 0.15%.
ALLOWANCE, PERIOD = 1500, 1.0
FIRST_PAUSE = 2.0
# To be repeatable, a program must not get its kernels by the clock. There an operator is given
# back for good, and so only once it has lost this many µs.
FINAL_ALLOWANCE = 150_000

# Seconds for a thread that is on its way into one of our kernels to get there.
GRACE = 0.02

# Held while torch's tables change. Every call takes it, and so waits meanwhile.
LOCK = threading.RLock()
# torch frees a kernel that is taken out, even if a thread is inside it and waits for the GIL.
RETIRED: collections.deque[Any] = collections.deque(maxlen=1024)


class Takeover:
    """`name` has no overload, and `kernels` has one for each overload that has a stand-in."""

    def __init__(self, name: str, always: bool) -> None:
        self.name, self.always = name, always
        self.kernels: list[Any] = []
        self.library: Any = None
        self.timer: threading.Timer | None = None
        self.pause = FIRST_PAUSE
        self.callers: set[int] = set()
        self.balance, self.since = 0.0, time.monotonic()

    def start(self) -> None:
        self.library = torch.library.Library(self.name.partition("::")[0], "IMPL")
        self.balance, self.since = 0.0, time.monotonic()
        for kernel in self.kernels:
            for key in kernel.keys:
                self.library.impl(kernel.overload, kernel.call, key, with_keyset=True)

    def stop(self) -> None:
        if self.timer is not None:
            self.timer.cancel()
        if self.library is not None:
            for kernel in self.kernels:
                RETIRED.extend(torch.library.get_kernel(kernel.overload, k) for k in kernel.keys)
            TORCH.destroy(self.library)
        self.library = self.timer = None
        self.callers.clear()

    def count(self, reason: str | None, saving: float) -> None:
        """Note a call, and the µs that it saved: below 0 if it was left."""
        with LOCK:
            self.callers.add(threading.get_ident())
            for report in OPEN:
                report.calls[self.name, reason] += 1
            self.balance += saving
            if self.balance < -ALLOWANCE and not self.always and self.library is not None:
                self.review()

    def review(self) -> None:
        for_good = torch.are_deterministic_algorithms_enabled()
        if for_good and self.balance >= -FINAL_ALLOWANCE:
            return
        began, self.balance, self.since = self.since, 0.0, time.monotonic()
        if (not for_good and self.since - began > PERIOD) or self.is_shared():
            return
        give_back([self])
        for report in OPEN:
            report.given_back[self.name] += 1
        if not for_good:
            self.timer = threading.Timer(self.pause, self.resume)
            self.timer.daemon = True
            self.timer.start()
            self.pause *= 2

    def is_shared(self) -> bool:
        """Whether giving it back could fail another thread's call. Python knows autograd's threads
        as dummies, and they run only while their caller waits."""
        started = (each for each in threading.enumerate() if not each.name.startswith("Dummy"))
        return sum(thread.ident in self.callers for thread in started) > 1

    def resume(self) -> None:
        with LOCK:
            if self.timer is not None:
                self.timer = None
                self.start()


def give_back(takeovers: list[Takeover]) -> None:
    """Call it with `LOCK` held. torch reads its tables with no lock, and a call fails if a kernel
    goes just after it was chosen. So other threads that use these first get to wait in ours."""
    if any(takeover.callers - {threading.get_ident()} for takeover in takeovers):
        time.sleep(GRACE)
    for takeover in takeovers:
        takeover.stop()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=LOCK.acquire, after_in_parent=LOCK.release)
    os.register_at_fork(after_in_child=LOCK.release)
