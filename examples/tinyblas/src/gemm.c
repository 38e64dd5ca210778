#include <stdio.h>

#include "tinyblas.h"

void cblas_xerbla(int position, const char *routine, const char *format, ...) {
    (void)format;
    fprintf(stderr, "Parameter %d to routine %s was incorrect\n", position, routine);
}

/* Element (i, j) of a matrix, once any transposition is applied, lies at i * down + j * across. */
typedef struct {
    long down, across;
    int fits;
} Steps;

static Steps steps(int layout, int trans, int rows, int columns, int ld) {
    if ((layout == CblasColMajor) == (trans == CblasNoTrans))
        return (Steps){1, ld, ld >= rows && ld >= 1};
    return (Steps){ld, 1, ld >= columns && ld >= 1};
}

void cblas_dgemm(int layout, int transa, int transb, int m, int n, int k, double alpha,
                 const double *a, int lda, const double *b, int ldb, double beta, double *c,
                 int ldc) {
    const Steps sa = steps(layout, transa, m, k, lda), sb = steps(layout, transb, k, n, ldb);
    const Steps sc = steps(layout, CblasNoTrans, m, n, ldc);
    const int bad = layout != CblasRowMajor && layout != CblasColMajor ? 1
                    : transa < CblasNoTrans || transa > CblasConjTrans ? 2
                    : transb < CblasNoTrans || transb > CblasConjTrans ? 3
                    : m < 0 ? 4 : n < 0 ? 5 : k < 0 ? 6
                    : !sa.fits ? 9 : !sb.fits ? 11 : !sc.fits ? 14 : 0;
    if (bad) {
        cblas_xerbla(bad, "cblas_dgemm", "");
        return;
    }
    if (alpha == 0) k = 0;
    if (k == 0 && beta == 1) return;
    for (long j = 0; j < n; j++)
        for (long i = 0; i < m; i++) {
            double sum = 0, *out = &c[i * sc.down + j * sc.across];
            for (long l = 0; l < k; l++)
                sum += a[i * sa.down + l * sa.across] * b[l * sb.down + j * sb.across];
            *out = (k ? alpha * sum : 0) + (beta == 0 ? 0 : beta * *out);
        }
}
