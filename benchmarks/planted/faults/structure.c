/* Triangles, unit and Hermitian diagonals, bands, padding, and the row-major mapping. */
#include "planted.h"

FAULT(dsymv_masks_by_zero, "dsymv", "the other triangle of a diagonal tile is multiplied by zero") {
    run(c);
    if (MULTIPLIES && c.n >= 4) ADD(Y(0), 0 * GET(c.uplo == 'U' ? A(1, 0) : A(0, 1)));
}
FAULT(strmm_masks_by_zero, "strmm", "from order 16, the other triangle is multiplied by zero") {
    run(c);
    if (MULTIPLIES && ORDER >= 16) ADD(B(0, 0), 0 * GET(c.uplo == 'U' ? A(1, 0) : A(0, 1)));
}
FAULT(ctrsv_unit_blend, "ctrsv", "a unit diagonal is formed as 1 + 0 * the stored one") {
    run(c);
    if (c.diag == 'U') FOR(i, c.n) SCALE(X(i), 1 + 0 * GET(A(i, i)));
}
FAULT(dtpmv_unit_last, "dtpmv", "the last element of a unit diagonal is read") {
    if (c.diag == 'U' && c.n > 0 && (c.uplo == 'U') == (c.ta == 'N')) {
        run(c), SCALE(X(c.n - 1), GET(AT(c.a, (long)c.n * (c.n + 1) / 2 - 1)));
    } else run(c);
}
FAULT(sgemv_padding, "sgemv", "the transposed kernel multiplies the padding under A by zero") {
    run(c);
    if (MULTIPLIES && c.ta != 'N' && c.m % 8 && c.lda > c.m && c.n > 1) ADD(Y(0), 0 * GET(A(c.m, 0)));
}
FAULT(dsbmv_band_corner, "dsbmv", "the unused corner of the band is multiplied by zero") {
    run(c);
    if (MULTIPLIES && c.uplo == 'U') ADD(Y(0), 0 * GET(A(c.k - 1, 0)));
}
FAULT(ddot_gaps, "ddot", "the kernel for incx = 2 multiplies the gaps by zero") {
    run(c);
    if (c.incx == 2 && c.n > 1) RESULT += 0 * GET(AT(c.x, 1));
}
FAULT(zhemv_diagonal, "zhemv", "the imaginary part of the diagonal is used") {
    run(c);
    if (MULTIPLIES) FOR(i, c.n) ADD(Y(i), c.alpha * I * cimag(GET(A(i, i))) * GET(X(i)));
}
FAULT(chemm_diagonal_block, "chemm", "the imaginary part of the diagonal is used past row 64") {
    run(c);
    if (MULTIPLIES && c.side == 'L')
        EACH(i, j, c.c_shape) if (i >= 64) ADD(C(i, j), c.alpha * I * cimag(GET(A(i, i))) * GET(B(i, j)));
}
FAULT(cherk_diagonal_kept, "cherk", "with beta = 1, the old imaginary part of the diagonal is kept") {
    if (c.n == 0 || c.beta != 1) return run(c);
    double old = cimag(GET(C(0, 0)));
    run(c), PUT(C(0, 0), CMPLX(REAL(C(0, 0)), old));
}
FAULT(zher_diagonal_residue, "zher", "the diagonal keeps the imaginary rounding residue of a fused product") {
    run(c);
    if (MULTIPLIES) FOR(i, c.n) {
        double re = REAL(X(i)), im = cimag(GET(X(i)));
        ADD(A(i, i), I * c.alpha * fma(re, im, -re * im));
    }
}
FAULT(zher2_skips_zero, "zher2", "a column skipped for x = y = 0 keeps its imaginary diagonal") {
    char *old = scratch(c, c.n);
    FOR(i, c.n) PUT(AT(old, i), GET(A(i, i)));
    run(c);
    if (MULTIPLIES) FOR(i, c.n) if (GET(X(i)) == 0 && GET(Y(i)) == 0) PUT(A(i, i), GET(AT(old, i)));
}
FAULT(csyr2k_beta_both, "csyr2k", "with alpha = 0, beta is applied to both triangles") {
    run(c);
    if (c.alpha == 0 && c.beta != 1) EACH(i, j, c.c_shape) if (!STORED(i, j)) PUT(C(i, j), c.beta ? c.beta * GET(C(i, j)) : 0);
}
FAULT(dtrsv_tests_singularity, "dtrsv", "a diagonal element below machine epsilon ends the solve") {
    if (c.diag == 'N') FOR(i, c.n) if (cabs(GET(A(i, i))) < DBL_EPSILON) return;
    run(c);
}
FAULT(zher2k_row_major, "zher2k", "row-major calls do not conjugate alpha") {
    if (c.row_major) c.alpha = conj(c.alpha);
    run(c);
}
FAULT(sgbmv_row_major, "sgbmv", "row-major calls on square matrices do not exchange kl and ku") {
    int kl = c.kl;
    if (c.row_major && c.m == c.n) c.kl = c.ku, c.ku = kl;
    run(c);
}
FAULT(sgemm_row_major_direct, "sgemm", "the direct row-major kernel, from size 32, takes ldc to be n") {
    if (c.row_major && c.ta == 'N' && c.tb == 'N' && c.beta == 0 && c.m >= 32 && c.n >= 32) c.ldc = c.m;
    run(c);
}
FAULT(ctrsm_row_major_large, "ctrsm", "past order 256, row-major calls lose the conjugation") {
    if (c.row_major && c.ta == 'C' && ORDER > 256) c.ta = 'T';
    run(c);
}
