"""The size of the clusters in cluster.cuh."""

import opframe


def cluster_blocks(ctx: opframe.CUDAContext) -> int:
    """A grid of a kernel that is `IN_CLUSTERS` has a multiple of this many blocks."""
    return ctx.device.max_cluster
