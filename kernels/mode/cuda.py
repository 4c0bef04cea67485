import opframe

from . import cuda_table as table
from .cuda_long import mode_of_long_rows
from .cuda_table import DTYPES, ceil_div
from .meta import split_shape

SHORT = opframe.CudaKernel(
    "short_rows.cu", "short_rows", DTYPES, (2, 4, 8, 16, 32), (1, 2, 4, 8, 16, 32)
)
MEDIUM = opframe.CudaKernel("medium_rows.cu", "medium_rows", DTYPES, (4, 8))

MAX_SHORT_ROW = 128
MAX_SHORT_COLUMN = 512
SHORT_THREADS = 128
ROW_ITEMS = 8
COLUMN_BYTES = 128
MEDIUM_ITEMS = 8
SLOTS_PER_VALUE = 2


@opframe.register_kernel("mode", backend="cuda", dtypes=DTYPES)
def mode(
    ctx: opframe.CUDAContext, x: opframe.Tensor, axis: int, keepdim: bool
) -> tuple[opframe.Tensor, opframe.Tensor]:
    out, indices = ctx.output(0), ctx.output(1)
    rows = out.size
    if not rows:
        return out, indices
    _, length, inner = split_shape(x.shape, axis)
    dtype = x.dtype

    if length <= (MAX_SHORT_ROW if inner == 1 else MAX_SHORT_COLUMN):
        padded = max(2, 1 << (length - 1).bit_length())
        items = min(padded, ROW_ITEMS if inner == 1 else COLUMN_BYTES // max(4, dtype.itemsize))
        items = max(items, padded // 32)
        lanes = padded // items
        blocks = ceil_div(rows * lanes, SHORT_THREADS)
        kernel = SHORT[dtype, items, lanes]
        ctx.launch(kernel, blocks, SHORT_THREADS, x, out, indices, rows, length, inner)
        return out, indices

    slot_size = table.slot_bytes(dtype.itemsize)
    threads = ceil_div(length, 32 * MEDIUM_ITEMS) * 32
    most_slots = table.most_slots(ctx.device.shared_memory, slot_size)
    if threads > table.MAX_THREADS or 2 * length > most_slots:
        mode_of_long_rows(ctx, x, out, indices, length, inner)
        return out, indices
    slots = min(most_slots, SLOTS_PER_VALUE * threads * MEDIUM_ITEMS)
    shared = table.table_bytes(slots, slot_size)
    ctx.launch(
        MEDIUM[dtype, MEDIUM_ITEMS],
        min(rows, table.resident_blocks(ctx, threads, shared)),
        threads,
        *(x, out, indices, rows, length, inner, slots, slots // 8, table.draw_seed()),
        shared=shared,
    )
    return out, indices
