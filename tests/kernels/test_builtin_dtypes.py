"""Every built-in takes the dtypes of its kind, so that nobody has to cast to call it."""

import pytest

import opframe
from opframe.core.dtypes import DTYPES
from opframe.registry import lookup

ANY = set(DTYPES)
INTEGERS = {name for name in ANY if "int" in name}
FLOATS = {"float16", "bfloat16", "float32", "float64"}
COMPLEX = {"complex64", "complex128"}
COMPARED = INTEGERS | FLOATS | {"bool"}
SELECTING = "topk kthvalue median nanmedian quantile nanquantile mode unique unique_consecutive"

# What each input takes at the least.
INPUTS = {
    **{name: {"x": COMPARED} for name in SELECTING.split()},
    "bincount": {"x": INTEGERS | {"bool"}, "weights": COMPARED},
    "histogram": {"input": COMPARED, "weight": COMPARED},
    "number_count": {"numbers": INTEGERS | {"bool"}},
    "nonzero": {"x": COMPARED},
    "masked_select": {"x": ANY, "mask": {"bool"}},
    "repeat_interleave": {"x": ANY},
    "repeat_interleave_with_tensor_index": {"x": ANY, "repeats": INTEGERS},
    "add_n": {"inputs": COMPARED | COMPLEX},
    "index_add": {"x": COMPARED | COMPLEX, "index": INTEGERS, "value": COMPARED | COMPLEX},
    "segment_pool": {"x": COMPARED, "segment_ids": INTEGERS},
    "shard_index": {"input": INTEGERS},
    "assign_pos": {"x": INTEGERS, "cum_count": INTEGERS},
    "limit_by_capacity": {"expert_count": INTEGERS, "capacity": INTEGERS},
    "prune_gate_by_capacity": {"gate_idx": INTEGERS, "expert_count": INTEGERS},
    "random_routing": {"prob": FLOATS, "topk_value": FLOATS, "topk_idx": INTEGERS},
    "moe_gate": {"logits": COMPARED, "bias": FLOATS},
    "moe_route": {"expert_ids": INTEGERS},
    "moe_permute": {"x": ANY, "slots": INTEGERS},
    "moe_unpermute": {"y": FLOATS, "slots": INTEGERS, "weights": FLOATS},
}
FORWARD = [name for name in opframe.list_ops() if "backward" not in lookup.find(name).entry.tags]


def taken(op, name):
    """The dtypes that an input is declared with and, if it picks the kernel, has one for."""
    dtypes = set(map(str, op.entry.inputs[name].dtypes or DTYPES))
    if name == op.dispatch:
        for backend in ("cpu", "cuda"):
            dtypes &= set(map(str, op.kernels_of(backend)))
    return dtypes


@pytest.mark.parametrize("name", FORWARD)
def test_an_op_and_its_gradient_take_the_dtypes_of_their_kind(name):
    op, wanted = lookup.find(name), INPUTS[name]
    assert wanted.keys() == op.entry.inputs.keys()
    for key, dtypes in wanted.items():
        assert dtypes - taken(op, key) == set(), key
    if op.entry.backward:
        backward = lookup.find(op.entry.backward)
        for key in wanted.keys() & backward.entry.inputs.keys():
            differentiable = wanted[key] & (FLOATS | COMPLEX)
            assert (differentiable or wanted[key]) - taken(backward, key) == set(), key
