/* Makes a cuBLAS call last SHARE longer on the device, with a kernel on each side of it. */
#include <cuda.h>

int cublasGetStream_v2(uintptr_t handle, CUstream *stream);
static CUfunction stamp, spin;

static void launch(CUfunction *kernel, uintptr_t handle, float share) {
    CUstream stream;
    CUmodule module;
    void *arguments[] = {&share};
    if (!stamp && (cuModuleLoad(&module, KERNELS) || cuModuleGetFunction(&stamp, module, "stamp") ||
                   cuModuleGetFunction(&spin, module, "spin")))
        abort();
    if (cublasGetStream_v2(handle, &stream) ||
        cuLaunchKernel(*kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, 0))
        abort();
}

#define BEFORE(FIRST) uintptr_t handle = FIRST; launch(&stamp, handle, 0)
#define AFTER(SHARE) launch(&spin, handle, SHARE)
