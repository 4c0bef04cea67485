"""Groups of equal slices, by way of groups of equal integers.

Slices are first grouped by their leading bits, which for most is all of them. Then, as in
quicksort, each is compared with a random member of its group and regrouped by where the two first
differ, until none differs. A round takes time in proportion to the data, and few are needed.
"""

import secrets

import numpy as np

import opframe
from opframe import DeviceContext, Tensor

from .groups import Groups, Slices, Wanted

distinct = opframe.per_backend(__package__, "distinct")
key_range = opframe.per_backend(__package__, "key_range")
leading_keys = opframe.per_backend(__package__, "leading_keys")
splitting_keys = opframe.per_backend(__package__, "splitting_keys")

KEY_BITS = 64
# A group's pivot is its member with the largest (position + 1) * SHUFFLE, modulo 2^64.
SHUFFLE = secrets.randbits(64) | 1
UNSHUFFLE = pow(SHUFFLE, -1, 2**64)


def distinct_slices(
    ctx: DeviceContext, x: Tensor, length: int, inner: int, wanted: Wanted
) -> Groups:
    """`x` is (outer, length, inner), and `length` is not 0."""
    low, high, has_nan = key_range(ctx, x)
    slices = Slices(length, x.size // length, inner, (high - low).bit_length() or 1, low)
    size = slices.columns * slices.digit
    settled = size <= KEY_BITS and not has_nan
    wanted = wanted if settled else wanted._replace(inverse=True)
    bits = min(size, KEY_BITS)
    keys = ctx.empty(length, np.uint32 if bits <= 32 else np.uint64)
    leading_keys(ctx, x, slices, bits, keys)
    groups: Groups = distinct(ctx, keys, wanted, bits)
    while not settled and groups.size < length:
        # A key is the slice's group, the place of its difference, and the bits after that.
        place_bits = (2 * (size + KEY_BITS)).bit_length()
        later_bits = KEY_BITS - place_bits - (groups.size - 1).bit_length()
        keys = splitting_keys(ctx, x, slices, groups, place_bits, later_bits)
        if keys is None:
            break
        groups = distinct(ctx, keys, wanted, KEY_BITS)
    return groups
