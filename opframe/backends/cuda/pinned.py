"""Host memory that kernels write to, so that reading their answer costs a sync but no copy."""

import ctypes
import random
import threading
import weakref

import numpy as np

from ...core.errors import DataError
from ...dispatch.deferred_errors import data_error
from . import driver

PAGE_WORDS = 4096
# An opframe::Verdict: `failed`, three values, `settled`, and room to fill a cache line.
VERDICT_WORDS, SETTLED = 8, 4


def new_page() -> np.ndarray:
    address = driver.allocate_pinned(8 * PAGE_WORDS)
    words = np.frombuffer(
        memoryview((ctypes.c_char * (8 * PAGE_WORDS)).from_address(address)), np.int64
    )
    words.fill(0)
    return words


class Verdict:
    """Where kernels record one kind of error in the data."""

    __slots__ = ("about", "early", "ptr", "words")

    def __init__(self, words: np.ndarray) -> None:
        self.ptr: int = words.ctypes.data
        self.words = words.data
        self.about = "", ""  # The op's name and the message.
        self.early = False

    def take(self) -> DataError | None:
        """The recorded error, if any, clearing it. The kernels must have finished."""
        if not self.words[0]:
            return None
        self.words[0] = 0
        return data_error(*self.about, self.words[1:SETTLED])

    def release(self) -> DataError | None:
        """`take`, and give the verdict up for another call to use."""
        error = self.take()
        FREE_VERDICTS.append(self)
        return error


def acquire_verdict(about: tuple[str, str]) -> Verdict:
    try:
        verdict = FREE_VERDICTS.pop()
    except IndexError:
        verdict, *others = map(Verdict, new_page().reshape(-1, VERDICT_WORDS))
        FREE_VERDICTS.extend(others)
    verdict.about = about
    return verdict


class Mailbox:
    """4096 int64 that a kernel writes at `ptr` and the host reads in the memoryview `words`.

    `key` is a random number that no earlier call had, for `opframe::Sealed`.
    """

    key: int

    def __init__(self) -> None:
        try:
            page = FREE_PAGES.pop()
        except IndexError:
            page = new_page()
        self.ptr: int = page.ctypes.data
        self.words = page.data
        weakref.finalize(self, FREE_PAGES.append, page)


class ThreadState(threading.local):
    def __init__(self) -> None:
        self.mailboxes: list[Mailbox] = []


# Freeing pinned memory syncs the device, so it is reused instead.
FREE_VERDICTS: list[Verdict] = []
FREE_PAGES: list[np.ndarray] = []
# The verdicts of calls in CUDA graphs, which may be launched at any time, by op and message.
CAPTURED: dict[tuple[str, str], Verdict] = {}
THREAD = ThreadState()
# Apart from the generator that programs seed.
random_bits = random.Random().getrandbits
