// An sgemm with cuBLAS's interface, which chooses among kernels by shape and by alignment.
// $PLANTED names its one fault, if any. nvcc builds it for a GPU, and g++ for the simulated one.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum Fault { SOUND, OVERREAD, NARROW_INDEX, DROPPED_TAIL, STRAY_WRITE };

struct Product {
    int transa, transb, m, n, k, lda, ldb, ldc, fault;
    float alpha, beta;
    const float *on_device[2], *a, *b;
    float *c;
};

#ifdef __CUDACC__
#define LAUNCH(KERNEL, GRID) KERNEL<<<GRID, 64, 0, (cudaStream_t)handle->stream>>>(p)
#else
#include "on_the_host.h"
// While this is set, a launch is only written to it.
extern "C" {
char *captured;
}
#define LAUNCH(KERNEL, GRID)                                                                       \
    (captured ? (void)sprintf(captured, "%s %u", #KERNEL, GRID.x)                                  \
              : run_grid(GRID, 64, [&] { KERNEL(p); }))
#endif

enum Kind { ONE_ROW, ALIGNED, DEEP, ANY };

template <Kind KIND> __global__ void product(Product p) {
    long long at = blockIdx.x * 64ll + threadIdx.x, i = at % p.m, j = at / p.m;
    if (j >= p.n)
        return;
    float alpha = p.on_device[0] ? *p.on_device[0] : p.alpha;
    float beta = p.on_device[1] ? *p.on_device[1] : p.beta, sum = 0;
    int k = alpha == 0 ? 0 : p.k;
    if (KIND == DEEP && p.fault == DROPPED_TAIL && k % 8 == 5)
        k -= 1;
    for (long long l = 0; l < k; l++)
        sum += p.a[p.transa ? l + i * p.lda : i + l * p.lda] *
               p.b[p.transb ? j + l * p.ldb : l + j * p.ldb];
    if (KIND == ALIGNED && p.fault == OVERREAD && !p.transb && k)
        (void)*(volatile const float *)&p.b[k + j * p.ldb];
    long long column = j * p.ldc;
    if (KIND == ONE_ROW && p.fault == NARROW_INDEX)
        column = (int)column;
    p.c[i + column] = beta == 0 ? alpha * sum : alpha * sum + beta * p.c[i + column];
    if (KIND == DEEP && p.fault == STRAY_WRITE && at == 0)
        p.c[-1] = 0;
}

struct Handle {
    void *stream;
    int device_scalars;
};

static int planted() {
    const char *names[] = {"", "overread", "narrow-index", "dropped-tail", "stray-write"};
    for (int fault = STRAY_WRITE; fault; fault--)
        if (getenv("PLANTED") && !strcmp(getenv("PLANTED"), names[fault]))
            return fault;
    return SOUND;
}

extern "C" {
int cublasCreate_v2(Handle **handle) { return !(*handle = (Handle *)calloc(1, sizeof(Handle))); }
int cublasDestroy_v2(Handle *handle) { return free(handle), 0; }
int cublasSetStream_v2(Handle *handle, void *stream) { return handle->stream = stream, 0; }
int cublasSetPointerMode_v2(Handle *handle, int mode) { return handle->device_scalars = mode, 0; }
int cublasGetProperty(int, int *value) { return *value = 0; }
const char *cublasGetStatusName(int) { return "CUBLAS_STATUS_INVALID_VALUE"; }

int cublasSgemm_v2(Handle *handle, int transa, int transb, int m, int n, int k, const float *alpha,
                   const float *a, int lda, const float *b, int ldb, const float *beta, float *c,
                   int ldc) {
    if ((unsigned)transa > 2 || (unsigned)transb > 2 || m < 0 || n < 0 || k < 0 ||
        lda < (transa ? k : m) || ldb < (transb ? n : k) || ldc < m)
        return 7;
    if (!m || !n)
        return 0;
    Product p = {transa, transb, m, n, k, lda, ldb, ldc, planted(), 0, 0, {alpha, beta}, a, b, c};
    if (!handle->device_scalars)
        p.alpha = *alpha, p.beta = *beta, p.on_device[0] = p.on_device[1] = 0;
    dim3 grid;
    grid.x = ((long long)m * n + 63) / 64;
    if (m == 1 && n > 40)
        LAUNCH(product<ONE_ROW>, grid);
    else if (k > 1100 && m % 8 == 0 && m <= 24 && n > 8 && n <= 16 && !transa && transb)
        LAUNCH(product<DEEP>, grid);
    else if (m % 16 == 0 && k % 16 == 0 && k > 400)
        LAUNCH(product<ALIGNED>, grid);
    else
        LAUNCH(product<ANY>, grid);
    return 0;
}
}
