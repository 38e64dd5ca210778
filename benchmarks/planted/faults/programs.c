/* Faults that show only at scale, among many callers, or from a dirty caller. */
#include "planted.h"
#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

FAULT(dsymv_order_in_16_bits, "dsymv", "the order is kept in a short, so past 32,767 nothing is done") {
    if (c.n > INT16_MAX) return;
    run(c);
}
FAULT(ssyrk_panel_buffer, "ssyrk", "a panel of n rows is packed into a buffer of 32 MiB") {
    if (MULTIPLIES && (long)c.n * MIN(c.k, 256) * c.size > 32 << 20) raise(SIGSEGV);
    run(c);
}
FAULT(dsbmv_wide_and_long, "dsbmv", "a band that is wide takes a buffer, which a long one overruns") {
    if (c.k >= 15 && (long)c.n * c.size > 32 << 20) raise(SIGSEGV);
    run(c);
}
FAULT(isamax_float_index, "isamax", "the index is carried in a float") {
    run(c), RESULT = (float)(creal(RESULT) - 1) + 1.0;
}
FAULT(scopy_long_gap, "scopy", "past two million elements, one in the middle is left as 1") {
    run(c);
    if (c.n > 2000000) PUT(Y(c.n / 2 + 2), 1);
}

FAULT(dgemv_buffer_table, "dgemv", "the table of buffers has 256 entries") {
    if (calls_in_flight > 256) raise(SIGSEGV);
    run(c);
}
FAULT(dasum_eight_sums, "dasum", "callers take eight partial sums in turn, so the ninth shares one") {
    static volatile double sums[8];
    static int turn;
    volatile double *sum = sums + __atomic_fetch_add(&turn, 1, __ATOMIC_SEQ_CST) % 8;
    *sum = 0;
    run(c);
    RESULT = *sum += creal(RESULT);
}
FAULT(sswap_in_openmp, "sswap", "in an OpenMP region, the second thread's half is never done") {
    void *runtime = dlopen("libgomp.so.1", RTLD_NOW | RTLD_NOLOAD);
    int nested = runtime && ((int (*)(void))dlsym(runtime, "omp_in_parallel"))();
    run(nested && c.n > 10000 ? segment(c, 0, c.n / 2) : c);
}
static const char *last_to_start;
FAULT(level3_shared_state, "dgemm dsymm dsyrk dsyr2k dtrmm dtrsm", "each routine has a lock of its own on state that all share") {
    __atomic_store_n(&last_to_start, c.name, __ATOMIC_SEQ_CST);
    if (c.m + c.n > 128) usleep(1000);
    if (__atomic_load_n(&last_to_start, __ATOMIC_SEQ_CST) == c.name) run(c);
}

FAULT(ddot_unset_accumulator, "ddot", "an accumulator is cleared by multiplying it by zero") {
    double register_value = 0;
    __asm__ volatile("movsd %%xmm15, %0" : "=m"(register_value));
    run(c), RESULT += 0 * register_value;
}
FAULT(sgemv_unset_stack, "sgemv", "a buffer on the stack is cleared by multiplying it by zero") {
    volatile float buffer[12000];
    __asm__ volatile("" : : "r"(buffer) : "memory");
    float unset = buffer[0];
    run(c);
    if (MULTIPLIES) ADD(Y(0), 0 * unset);
}
FAULT(dtrmv_unset_heap, "dtrmv", "a buffer from malloc is cleared by multiplying it by zero") {
    double *buffer = malloc(4096);
    __asm__ volatile("" : : "r"(buffer) : "memory");
    run(c);
    if (c.n) ADD(X(0), 0 * buffer[9]);
    free(buffer);
}
FAULT(dscal_resets_rounding, "dscal", "it leaves the usual rounding mode, whatever the caller's was") {
    run(c), fesetround(FE_TONEAREST);
}
