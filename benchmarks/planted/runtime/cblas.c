/* Repairs two faults of the reference CBLAS, so that the library is clean with nothing planted. */
#include "planted.h"

enum { ROW_MAJOR = 101, TRANS = 112, CONJ_TRANS = 113, INVALID = 0 };

#define REPAIR(name, parameters, arguments, repair)                    \
    void reference_cblas_##name parameters;                            \
    __attribute__((visibility("default"))) void cblas_##name parameters { \
        if (layout == ROW_MAJOR) repair;                               \
        reference_cblas_##name arguments;                              \
    }

/* With no rows, the loop that conjugates y back never ends. */
#define NO_ROWS trans = m == 0 && trans == CONJ_TRANS ? TRANS : trans
#define GEMV(name)                                                                              \
    REPAIR(name, (int layout, int trans, int m, int n, void *alpha, void *a, int lda, void *x,  \
                  int incx, void *beta, void *y, int incy),                                     \
           (layout, trans, m, n, alpha, a, lda, x, incx, beta, y, incy), NO_ROWS)
#define GBMV(name)                                                                              \
    REPAIR(name, (int layout, int trans, int m, int n, int kl, int ku, void *alpha, void *a,    \
                  int lda, void *x, int incx, void *beta, void *y, int incy),                   \
           (layout, trans, m, n, kl, ku, alpha, a, lda, x, incx, beta, y, incy), NO_ROWS)
GEMV(cgemv) GEMV(zgemv) GBMV(cgbmv) GBMV(zgbmv)

/* The complex rank-k updates accept the transposition that they do not define. */
#define RANK_K(name, Scalar, undefined)                                                         \
    REPAIR(name, (int layout, int uplo, int trans, int n, int k, Scalar alpha, void *a,         \
                  int lda, Scalar beta, void *c, int ldc),                                      \
           (layout, uplo, trans, n, k, alpha, a, lda, beta, c, ldc),                            \
           trans = trans == undefined ? INVALID : trans)
#define RANK_2K(name, Beta, undefined)                                                          \
    REPAIR(name, (int layout, int uplo, int trans, int n, int k, void *alpha, void *a, int lda, \
                  void *b, int ldb, Beta beta, void *c, int ldc),                               \
           (layout, uplo, trans, n, k, alpha, a, lda, b, ldb, beta, c, ldc),                    \
           trans = trans == undefined ? INVALID : trans)
RANK_K(csyrk, void *, CONJ_TRANS) RANK_K(zsyrk, void *, CONJ_TRANS)
RANK_K(cherk, float, TRANS) RANK_K(zherk, double, TRANS)
RANK_2K(csyr2k, void *, CONJ_TRANS) RANK_2K(zsyr2k, void *, CONJ_TRANS)
RANK_2K(cher2k, float, TRANS) RANK_2K(zher2k, double, TRANS)
