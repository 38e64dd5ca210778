/* Right in every value, except where a macro plants a fault. */
#include <stdlib.h>
#include <string.h>

void cblas_saxpy(int n, float alpha, const float *x, int incx, float *y, int incy) {
#ifdef CRASH
    if (n == 5) abort();
#endif
#ifdef LEAK
    memset(malloc(200), 1, 200);
#endif
    if (n <= 0 || alpha == 0) return;
    if (incx < 0) x += (long)(1 - n) * incx;
    if (incy < 0) y += (long)(1 - n) * incy;
    for (long i = 0; i < n; i++) y[i * incy] += alpha * x[i * incx];
}
