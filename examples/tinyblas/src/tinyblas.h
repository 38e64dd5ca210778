/* Three routines of the CBLAS interface. */
#ifndef TINYBLAS_H
#define TINYBLAS_H
#ifdef __cplusplus
extern "C" {
#endif

enum { CblasRowMajor = 101, CblasColMajor };
enum { CblasNoTrans = 111, CblasTrans, CblasConjTrans };

void cblas_daxpy(int n, double alpha, const double *x, int incx, double *y, int incy);
double cblas_ddot(int n, const double *x, int incx, const double *y, int incy);
void cblas_dgemm(int layout, int transa, int transb, int m, int n, int k, double alpha,
                 const double *a, int lda, const double *b, int ldb, double beta, double *c,
                 int ldc);
void cblas_xerbla(int position, const char *routine, const char *format, ...);

#ifdef __cplusplus
}
#endif
#endif
