// Blocks that can wait for each other and read each other's shared memory. A cluster is as large as the
// context allows: before sm_90 it is one block, so the same kernel serves every GPU.
#pragma once

constexpr int CLUSTER_BLOCKS = OPFRAME_MAX_CLUSTER;

#if OPFRAME_MAX_CLUSTER > 1

#define IN_CLUSTERS __cluster_dims__(CLUSTER_BLOCKS, 1, 1)

__device__ __forceinline__ void sync_cluster() {
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
}

// The same shared variable in another block of the cluster, which must not end before it is read.
template <class T> __device__ __forceinline__ T* in_block(T* variable, int rank) {
  return static_cast<T*>(__cluster_map_shared_rank(variable, rank));
}

#else

#define IN_CLUSTERS
__device__ __forceinline__ void sync_cluster() { __syncthreads(); }
template <class T> __device__ __forceinline__ T* in_block(T* variable, int) { return variable; }

#endif
