/* Two routines whose speed the tests choose, and faults that they can switch on. */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifndef MICROSECONDS
#define MICROSECONDS 50
#endif

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec * 1e-3;
}

/* It takes MICROSECONDS, whatever the machine. */
double cblas_ddot(int n, const double *x, int incx, const double *y, int incy) {
    double until = now() + MICROSECONDS, sum = 0;
    for (int i = 0; i < n; i++) sum += x[i * incx] * y[i * incy];
#ifdef WRONG
    if (n > 3) return sum - x[0] * y[0];
#endif
#ifdef IMPRECISE
    if (n > 3) return (float)sum;
#endif
#ifdef WEARS_OUT
    static int calls;
    if (++calls > 20) abort();
#endif
#ifdef SLEEPS
    usleep(300);
#endif
    while (now() < until) {}
    return sum;
}

void cblas_dscal(int n, double alpha, double *x, int incx) {
    for (int i = 0; i < n; i++) x[i * incx] *= alpha;
}
