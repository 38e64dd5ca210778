/* Everything that CUDA, HIP and OpenCL C spell differently.
 *
 * A team is LANES work-items that exchange values without memory. The atomics are all relaxed and
 * device-wide: reduce.c needs no fence.
 */

#if defined(__OPENCL_VERSION__)

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_global_int32_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
typedef long Index;
typedef ulong Bits64;
#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
#define FUNCTION static inline
#define GLOBAL __global
#define LOCAL __local
#define POINTER(name) __global char *name##_buffer, long name##_offset
#define ADDRESS(name) (name##_buffer + name##_offset)
#define ITEM ((unsigned)get_local_id(0))
#define GROUP ((unsigned)get_group_id(0))
#define GROUPS ((unsigned)get_num_groups(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define LANES 1
#define SWAP_LANES(value, mask) (value)
#define FIRST_LANE(value) (value)
#define ALL_LANES(test) (test)
#define ATOMIC_LOAD(address) atom_add(address, 0)
#define ATOMIC_STORE(address, value) atom_xchg(address, value)
#define ATOMIC_COUNT(address, last) atom_inc(address)
#define ATOMIC_CAS atom_cmpxchg

#else

typedef long long Index;
typedef unsigned long long Bits64;
#define KERNEL extern "C" __global__ void __launch_bounds__(GROUP_SIZE, 1)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL __shared__
#define POINTER(name) char *name##_address
#define ADDRESS(name) name##_address
#define ITEM threadIdx.x
#define GROUP blockIdx.x
#define GROUPS gridDim.x
#define BARRIER() __syncthreads()
#define LANES 32
#define ATOMIC_COUNT(address, last) atomicInc(address, last) /* nvcc waits for an atomicAdd */
#define ATOMIC_CAS atomicCAS
#define ATOMIC_ADD atomicAdd

#if defined(__HIP__) /* A wavefront of 64 is two teams. */
#define SWAP_LANES(value, mask) __shfl_xor(value, mask, LANES)
#define FIRST_LANE(value) __shfl(value, 0, LANES)
#define ALL_LANES(test) __all(test)
#define ATOMIC_LOAD(address) __hip_atomic_load(address, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)
#define ATOMIC_STORE(address, value) \
    __hip_atomic_store(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)
#else
#define SWAP_LANES(value, mask) __shfl_xor_sync(~0u, value, mask)
#define FIRST_LANE(value) __shfl_sync(~0u, value, 0)
#define ALL_LANES(test) __all_sync(~0u, test)
#define ATOMIC_LOAD load_relaxed
#define ATOMIC_STORE store_relaxed
#define RELAXED(Bits, type, reg)                                                                   \
    __device__ inline Bits load_relaxed(Bits *address) {                                           \
        Bits value;                                                                                \
        asm volatile("ld.relaxed.gpu.global." type " %0, [%1];" : "=" reg(value) : "l"(address));  \
        return value;                                                                              \
    }                                                                                              \
    __device__ inline void store_relaxed(Bits *address, Bits value) {                              \
        asm volatile("st.relaxed.gpu.global." type " [%0], %1;" : : "l"(address), reg(value));     \
    }
RELAXED(unsigned, "b32", "r")
RELAXED(Bits64, "b64", "l")
#endif

#endif

/* See early_launch.py. After an ordinary launch this waits for nothing. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
#define AWAIT_PREDECESSOR() asm volatile("griddepcontrol.wait;" : : : "memory")
#else
#define AWAIT_PREDECESSOR()
#endif
