// Enough of CUDA to run kernels on the CPU, one thread after another.
#include <algorithm>

#define __global__
#define __device__

struct dim3 {
    unsigned x = 1, y = 1, z = 1;
};
static thread_local dim3 gridDim, blockDim, blockIdx, threadIdx;

template <typename Number> static void atomicAdd(Number *sum, Number term) { *sum += term; }
template <typename Number> static void atomicMin(Number *least, Number other) {
    *least = std::min(*least, other);
}

template <typename Kernel> static void run_grid(dim3 grid, unsigned threads, Kernel kernel) {
    gridDim = grid, blockDim.x = threads;
    for (blockIdx.z = 0; blockIdx.z < grid.z; blockIdx.z++)
        for (blockIdx.y = 0; blockIdx.y < grid.y; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < grid.x; blockIdx.x++)
                for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++)
                    kernel();
}
