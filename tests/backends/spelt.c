/* A few routines, built in each of the ways in which real libraries differ. */
#include <complex.h>
#include <stdint.h>

#ifndef INT
#define INT int32_t
#endif
#ifndef REAL
#define REAL float /* f2c returns double. */
#endif
#ifndef NAME
#define NAME(lower, UPPER) lower##_
#endif
#define AT(v, i, n, inc) v[((inc) < 0 ? (i) - (n) + 1 : (i)) * (inc)]

#ifdef CBLAS
double NAME(ddot, DDOT)(INT n, const double *x, INT incx, const double *y, INT incy) {
    double sum = 0;
    for (INT i = 0; i < n; i++) sum += AT(x, i, n, incx) * AT(y, i, n, incy);
    return sum;
}
#else
void NAME(dcopy, DCOPY)(INT *n, const double *x, INT *incx, double *y, INT *incy) {
    for (INT i = 0; i < *n; i++) AT(y, i, *n, *incy) = AT(x, i, *n, *incx);
}

REAL NAME(sdot, SDOT)(INT *n, const float *x, INT *incx, const float *y, INT *incy) {
    double sum = 0;
    for (INT i = 0; i < *n; i++) sum += (double)AT(x, i, *n, *incx) * AT(y, i, *n, *incy);
    return sum;
}

static double complex dotu(INT n, const double complex *x, INT incx, const double complex *y,
                           INT incy) {
    double complex sum = 0;
    for (INT i = 0; i < n; i++) sum += AT(x, i, n, incx) * AT(y, i, n, incy);
    return sum;
}

#ifdef HIDDEN_RESULT
void NAME(zdotu, ZDOTU)(double complex *result, INT *n, void *x, INT *incx, void *y, INT *incy) {
    *result = dotu(*n, x, *incx, y, *incy);
}
#else
double complex NAME(zdotu, ZDOTU)(INT *n, void *x, INT *incx, void *y, INT *incy) {
    return dotu(*n, x, *incx, y, *incy);
}
#endif
#endif

#ifdef OTHER_NAMES
void cblas_dgemmtr(void) {}
void cblas_sbgemm(void) {}
void cblas_shgemm(void) {}
void cblas_hgemm(void) {}
#endif
