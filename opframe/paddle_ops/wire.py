"""Values as bytes, for both directions between Python and the built library.

Each value starts with two 64-bit words: its kind, and a number, a length or a tensor's lease. Text
goes on with its bytes, a list with its items, and a tensor with a list of its other fields.
"""

import struct
from typing import Any, NamedTuple

NONE, INTEGER, REAL, TEXT, LIST, TENSOR = range(6)  # enum Kind, in value.h
WORDS, WORD_AND_REAL = struct.Struct("qq"), struct.Struct("qd")


class Lent(NamedTuple):
    """A tensor that C++ holds. It may come back as a part of the array that was lent."""

    lease: int
    address: int
    dtype: str
    shape: Any
    on_gpu: bool


def encode(value: Any) -> bytes:
    if isinstance(value, int):
        return WORDS.pack(INTEGER, value)
    if isinstance(value, float):
        return WORD_AND_REAL.pack(REAL, value)
    if isinstance(value, str):
        text = value.encode(errors="surrogateescape")
        return WORDS.pack(TEXT, len(text)) + text
    if isinstance(value, Lent):
        return WORDS.pack(TENSOR, value.lease) + encode(value[1:])
    if value is None:
        return WORDS.pack(NONE, 0)
    return WORDS.pack(LIST, len(value)) + b"".join(map(encode, value))


class Reader:
    def __init__(self, content: bytes) -> None:
        self.content, self.position = content, 0

    def read(self) -> Any:
        start = self.position
        kind, word = WORDS.unpack_from(self.content, start)
        self.position = after = start + WORDS.size
        if kind == INTEGER:
            return word
        if kind == LIST:
            return [self.read() for _ in range(word)]
        if kind == TEXT:
            self.position += word
            return self.content[after : after + word].decode(errors="surrogateescape")
        if kind == TENSOR:
            return Lent(word, *self.read())
        return WORD_AND_REAL.unpack_from(self.content, start)[1] if kind == REAL else None
