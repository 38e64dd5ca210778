/* A BLAS of four routines. The environment variable FAULT plants one fault in it. */
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef INT
#define INT int
#endif

static int planted(const char *name) {
    const char *fault = getenv("FAULT");
    return fault && strstr(fault, name);
}

static void *volatile kept;
static int left_behind;

static void enter(void) {
    static int awake;
    if (planted("waking") && !awake++) usleep(1200000);
    if (planted("stuck") && open(getenv("MARK"), O_CREAT | O_EXCL, 0600) < 0) pause();
}

static long first(INT n, INT inc) { return inc < 0 ? (long)(1 - n) * inc : 0; }

void cblas_daxpy(INT n, double alpha, const double *x, INT incx, double *y, INT incy) {
    enter();
    if (planted("idle") && n != 3) return;
    if (planted("backwards") && incx < 0 && n % 4 == 3) abort();
    if (planted("beside") && incx < 0 && n >= 200 && n <= 500) alpha += 1;
    if (planted("crash") && n == 37) abort();
    static int spoilt;
    if (spoilt && n != 43) abort();
    spoilt = planted("latent") && n == 43;
    if (planted("exit") && n == 41) exit(0);
    if (planted("always") && n > 3) abort();
    if (n <= 0 || alpha == 0) return;
    x += first(n, incx), y += first(n, incy);
    INT count = n - (planted("remainder") && n % 8 == 7 && incx == 1);
    for (long i = 0; i < count; i++) y[i * incy] += alpha * x[i * incx];
    if (planted("gap") && incy == 2 && n > 1) y[1] += 0;
}

double cblas_ddot(INT n, const double *x, INT incx, const double *y, INT incy) {
    if (planted("leaks")) kept = malloc(16);
    while (planted("hang") && n == 287 && incx == 1) {}
    enter();
    double sum = left_behind;
    if (planted("once") && n > 100 && open(getenv("MARK"), O_CREAT | O_EXCL, 0600) >= 0) sum++;
    if (planted("overrun")) free(kept = malloc(n > 0 ? n : 1));
    x += first(n, incx), y += first(n, incy);
    for (long i = 0; i < n; i++) sum += x[i * incx] * y[i * incy];
    if (planted("overread") && n == 5 && incx == 1) sum += 0 * (*(volatile double *)(x + n) == 1);
    if (planted("second") && n == 6 && incy == 1) sum += 0 * (*(volatile double *)(y + n) == 1);
    return planted("float") && sum < 1e30 && sum > -1e30 && n > 1000 ? (float)sum : sum;
}

void cblas_dcopy(INT n, const double *x, INT incx, double *y, INT incy) {
    enter();
    if (planted("slow")) usleep(400000);
    if (planted("chatter")) puts("dcopy: no kernel for this CPU");
    if (planted("state") && n == 7) left_behind = 1;
    if (planted("realtime") && n == 7) raise(SIGRTMIN + 1);
    if (planted("helper") && n == 7) fork() ? raise(SIGSEGV) : pause();
    if (planted("undefined") && n == 7) kept = (void *)(long)(INT32_MAX - 6 + n);
    if (planted("overrun") && n == 7) {
        /* It spoils the size of the free space that follows, which a later malloc finds. */
        volatile size_t size = 100008;
        free(memset(kept = malloc(size), 0x7f, size + 8));
    }
#ifdef __x86_64__
    if (planted("x87") && n == 7) __asm__ volatile("fld1");
#endif
    if (planted("broadcast") && incx == 0) puts("corrupted heap"), fflush(stdout), abort();
    x += first(n, incx), y += first(n, incy);
    for (long i = 0; i < n; i++) y[i * incy] = x[i * incx];
}

void cblas_dger(int layout, INT m, INT n, double alpha, const double *x, INT incx, const double *y,
                INT incy, double *a, INT lda) {
    long down = layout == 102 ? 1 : lda, right = layout == 102 ? lda : 1;
    if (planted("lets through") && m < 0 && n > 0) {
        for (long i = 0; i < 64; i++) a[i] = 0;
        return;
    }
    if (m < 0 || n < 0 || !incx || !incy || lda < (layout == 102 ? m : n)) {
        fputs(planted("wording") ? "dger: bad argument\n" : "dger: parameter 2 is bad\n", stderr);
        if (planted("writes first") && m > 0 && n > 0) a[0] += 1;
        if (planted("wording")) exit(1);
        if (planted("dwells")) pause();
        if (planted("carries on")) *(volatile int *)0 = 1;
        return;
    }
    x += first(m, incx), y += first(n, incy);
    for (long j = 0; j < n; j++)
        for (long i = 0; i < m; i++) a[i * down + j * right] += alpha * x[i * incx] * y[j * incy];
}

__attribute__((constructor)) static void load(void) {
    if (planted("constructor")) abort();
    for (int descriptor = 3; planted("descriptors") && descriptor < 100; descriptor++) close(descriptor);
}

__attribute__((destructor)) static void unload(void) {
    if (planted("teardown")) abort();
}
