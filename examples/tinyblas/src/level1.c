#include "tinyblas.h"

/* With a negative increment, a vector starts at the far end of its storage. */
static long at(long i, long n, long inc) { return (inc < 0 ? i - (n - 1) : i) * inc; }

void cblas_daxpy(int n, double alpha, const double *x, int incx, double *y, int incy) {
    if (alpha == 0) return;
    for (long i = 0; i < n; i++) y[at(i, n, incy)] += alpha * x[at(i, n, incx)];
}

double cblas_ddot(int n, const double *x, int incx, const double *y, int incy) {
    double sum = 0;
    for (long i = 0; i < n; i++) sum += x[at(i, n, incx)] * y[at(i, n, incy)];
    return sum;
}
