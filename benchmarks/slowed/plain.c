/* A timing loop as anyone would write it: plain ROUTINE N prints the median seconds per call. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef CUDA
#include <cublas_v2.h>
#include <cuda_runtime.h>
static cublasHandle_t handle;
static cudaStream_t stream;
static const double one = 1, minus_one = -1, zero = 0;
#define GEMM cublasDgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, b, n, &zero, c, n)
#define GEMV cublasDgemv(handle, CUBLAS_OP_N, n, n, &one, a, n, b, 1, &zero, c, 1)
#define AXPY cublasDaxpy(handle, n, &minus_one, a, 1, c, 1)
#define WAIT cudaStreamSynchronize(stream)
#else
#include <cblas.h>
#define GEMM scipy_cblas_dgemm(102, 111, 111, n, n, n, 1, a, n, b, n, 0, c, n)
#define GEMV scipy_cblas_dgemv(102, 111, n, n, 1, a, n, b, 1, 0, c, 1)
#define AXPY scipy_cblas_daxpy(n, -1, a, 1, c, 1)
#define WAIT
#endif

enum { REPEATS = 41 };

static double now(void) {
    struct timespec time;
    WAIT;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static double *operand(size_t count) {
    double *values = aligned_alloc(64, (count + 7) / 8 * 64);
    for (size_t i = 0; i < count; i++) values[i] = 2 * drand48() - 1;
#ifdef CUDA
    double *host = values;
    if (cudaMalloc((void **)&values, 8 * count)) abort();
    cudaMemcpy(values, host, 8 * count, cudaMemcpyHostToDevice);
#endif
    return values;
}

static int ascending(const void *a, const void *b) {
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

int main(int argc, char **words) {
    int n = atoi(words[2]), axpy = !strcmp(words[1], "daxpy"), gemm = !strcmp(words[1], "dgemm");
    size_t count = axpy ? n : (size_t)n * n;
    double *a = operand(count), *b = operand(count), *c = operand(count), seconds[REPEATS];
#ifdef CUDA
    if (cudaStreamCreate(&stream) || cublasCreate(&handle) || cublasSetStream(handle, stream)) abort();
#else
    scipy_openblas_set_num_threads(1);
#endif
    for (long calls = 1, repeat = -2; repeat < REPEATS;) {
        double began = now();
        if (axpy) for (long i = 0; i < calls; i++) AXPY;
        else if (gemm) for (long i = 0; i < calls; i++) GEMM;
        else for (long i = 0; i < calls; i++) GEMV;
        double taken = now() - began;
        if (repeat == -1 && taken < SAMPLE_SECONDS) calls *= 2;
        else if (repeat++ >= 0) seconds[repeat - 1] = taken / calls;
    }
    qsort(seconds, REPEATS, sizeof *seconds, ascending);
    printf("%g\n", seconds[REPEATS / 2]);
}
