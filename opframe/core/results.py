"""The named tuple that an op with several outputs gives."""

import collections
import functools
from typing import Any, cast


@functools.cache
def result_type(op_name: str, outputs: tuple[str, ...]) -> Any:
    kind = cast(Any, collections.namedtuple(op_name, outputs, module="opframe"))
    # The class has no name to import it by, so a pickle holds what makes it again.
    kind.__reduce__ = lambda result: (restore_result, (op_name, outputs, tuple(result)))
    return kind


def restore_result(op_name: str, outputs: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return result_type(op_name, outputs)(*values)
