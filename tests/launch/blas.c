/* A few routines that between them pass every kind of value. FAULT plants one fault in them. */
#include <complex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef INT
#define INT int
#endif

static void *volatile kept;

static int planted(const char *name) {
    const char *fault = getenv("FAULT");
    return fault && strstr(fault, name);
}

static long first(INT n, INT inc) { return inc < 0 ? (long)(1 - n) * inc : 0; }

/* It gathers x in a workspace of its own. */
double cblas_ddot(INT n, const double *x, INT incx, const double *y, INT incy) {
    if (planted("chatter")) fputs("ddot: called\n", stderr);
    if (planted("mapping") && n == 4) kept = mmap(0, 1, PROT_READ, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (n <= 0) return 0;
    double sum = 0, *gathered = malloc(n * sizeof *x);
    x += first(n, incx), y += first(n, incy);
    for (long i = 0; i < n; i++) gathered[i] = x[i * incx];
    for (long i = 0; i < n; i++) sum += gathered[i] * y[i * incy];
    if (planted("workspace") && n >= 11) kept = (void *)*(volatile long *)(gathered + n);
    if (planted("operand") && n == 5 && incx == 1) kept = (void *)*(volatile long *)(x + n);
    if (planted("leak")) kept = malloc(256);
    free(gathered);
    return sum;
}

float complex cdotu_(const INT *n, const float complex *x, const INT *incx, const float complex *y,
                     const INT *incy) {
    float complex sum = 0;
    x += first(*n, *incx), y += first(*n, *incy);
    INT count = *n - (planted("remainder") && *n % 8 == 7);
    for (long i = 0; i < count; i++) sum += x[i * *incx] * y[i * *incy];
    return sum;
}
