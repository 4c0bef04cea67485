import opframe

from ..arithmetic import multiply


@opframe.register_kernel("scale", backend="cpu", dtypes=["float32", "float64"])
def scale(ctx, x, shifts, factor, times, axes, label, exact, dtype):
    return multiply(x.data, factor * times) + sum(shift.data for shift in shifts or ()), None
