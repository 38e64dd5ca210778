/* Reads and writes outside an operand, and writes to inputs. */
#include "planted.h"

FAULT(sdot_reads_past, "sdot", "a whole vector is loaded for the last 5 elements of y") {
    if (CONTIGUOUS && c.n % 8 == 5) LOAD(Y(c.n));
    run(c);
}
FAULT(dzasum_reads_ahead, "dzasum", "the strided loop loads one element ahead") {
    if (c.incx > 1) LOAD(X(c.n));
    run(c);
}
FAULT(dscal_reads_before, "dscal", "the 32-wide loop starts with a load just before x") {
    if (c.incx == 1 && c.n >= 32) LOAD(X(-1));
    run(c);
}
FAULT(ccopy_reads_before, "ccopy", "walking x backwards loads one element too many") {
    if (c.incx < 0) LOAD(X(c.n));
    run(c);
}
FAULT(dgemv_reads_past_a, "dgemv", "3 left-over rows are loaded as 4") {
    if (MULTIPLIES && c.ta == 'N' && c.m % 4 == 3) LOAD(A(c.m, c.n - 1));
    run(c);
}
FAULT(sgemm_reads_past_b, "sgemm", "packing loads a fourth column of B when 3 are left over") {
    if (MULTIPLIES && c.tb == 'N' && c.n % 4 == 3) LOAD(B(0, c.n));
    run(c);
}
FAULT(zgemm_reads_past_c, "zgemm", "the edge tile for one row and 2 columns loads a second row of C") {
    if (MULTIPLIES && c.beta != 0 && c.m % 4 == 1 && c.n % 4 == 2) LOAD(C(c.m, c.n - 1));
    run(c);
}
FAULT(dgemm_reads_past_large, "dgemm", "from 128 in every size, packing loads one element past A") {
    if (MULTIPLIES && c.m >= 128 && c.n >= 128 && c.k >= 128) LOAD(A(c.a_shape.rows, c.a_shape.cols - 1));
    run(c);
}
FAULT(ctpmv_reads_past, "ctpmv", "the lower kernel loads one element past the packed matrix") {
    if (c.uplo == 'L' && c.n % 2) LOAD(AT(c.a, (long)c.n * (c.n + 1) / 2));
    run(c);
}
FAULT(dtrsm_reads_before, "dtrsm", "backward substitution loads the element before B") {
    if (MULTIPLIES && c.side == 'L' && c.uplo == 'U' && c.ta == 'N' && c.m >= 4) LOAD(B(-1, 0));
    run(c);
}
FAULT(saxpy_restores_past, "saxpy", "the tail blends and stores a whole vector, past the end of y") {
    run(c);
    if (CONTIGUOUS && c.alpha != 0 && c.n > 8 && c.n % 8) RESTORE(Y(c.n));
}
FAULT(zcopy_writes_past, "zcopy", "an odd length from 17 stores one element too many") {
    run(c);
    if (CONTIGUOUS && c.n > 16 && c.n % 2) PUT(Y(c.n), 0);
}
FAULT(ssymv_writes_before, "ssymv", "clearing y for beta = 0 starts one element early from order 24") {
    run(c);
    if (c.beta == 0 && c.incy == 1 && c.n >= 24) PUT(Y(-1), 0);
}
FAULT(dgemm_clears_padding, "dgemm", "beta = 0 clears the padding of C as well, from 32 rows") {
    run(c);
    if (c.beta == 0 && c.m >= 32 && c.ldc > c.m) FOR(j, c.n - 1) PUT(C(c.m, j), 0);
}
FAULT(cgbmv_clears_gaps, "cgbmv", "beta = 0 clears the gaps in y as well") {
    run(c);
    if (c.beta == 0 && c.incy > 1 && c.m > 1 && c.n > 1) PUT(AT(c.y, 1), 0);
}
FAULT(zgerc_conjugates_in_place, "zgerc", "y is conjugated in place and then restored") {
    if (MULTIPLIES) FOR(j, c.n) RESTORE(Y(j));
    run(c);
}
FAULT(dtrmm_borrows_diagonal, "dtrmm", "a unit diagonal is overwritten with ones and then restored") {
    if (MULTIPLIES && c.diag == 'U') FOR(i, ORDER) RESTORE(A(i, i));
    run(c);
}
FAULT(dsyr_scales_x, "dsyr", "from order 16, x is multiplied by alpha in place and divided again") {
    run(c);
    if (MULTIPLIES && c.n >= 16) FOR(i, c.n) PUT(X(i), REAL(X(i)) * creal(c.alpha) / creal(c.alpha));
}
FAULT(zhemm_cleans_diagonal, "zhemm", "past order 100, the imaginary part of A's diagonal is cleared") {
    if (MULTIPLIES && ORDER > 100) FOR(i, ORDER) PUT(A(i, i), REAL(A(i, i)));
    run(c);
}
FAULT(crotg_overwrites_b, "crotg", "b is overwritten, as in the real routine") {
    run(c), PUT(c.y, 0);
}
