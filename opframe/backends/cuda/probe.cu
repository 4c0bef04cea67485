// Never launched. The driver is asked how large a cluster of its blocks could be.

__global__ void probe() {}
