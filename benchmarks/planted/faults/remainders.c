/* Remainder loops, edge tiles, small-matrix paths and alignment. */
#include "planted.h"

FAULT(saxpy_tail, "saxpy", "the 32-wide loop's masked tail loses its 31st element") {
    if (CONTIGUOUS && c.n > 32 && c.n % 32 == 31) c.n--;
    run(c);
}
FAULT(ddot_tail, "ddot", "after the 16-wide loop, the 8-, 4- and 1-wide steps in a row lose a term") {
    if (CONTIGUOUS && c.n > 16 && c.n % 16 == 13) c.n--;
    run(c);
}
FAULT(zscal_tail, "zscal", "the last of 7 left-over elements is scaled twice") {
    run(c);
    if (c.incx == 1 && c.n > 8 && c.n % 8 == 7) run(segment(c, c.n - 1, 1));
}
FAULT(sasum_tail, "sasum", "the third 16-wide step after the 64-wide loop keeps its signs") {
    run(c);
    if (c.incx == 1 && c.n > 64 && c.n % 64 >= 48)
        FOR(i, 16) RESULT += 2 * fmin(0, REAL(X(c.n / 64 * 64 + 32 + i)));
}
FAULT(cswap_tail, "cswap", "the last vector overlaps the one before, so an element is swapped back") {
    run(c);
    if (CONTIGUOUS && c.n > 16 && c.n % 4 == 3) run(segment(c, c.n - 4, 1));
}
FAULT(scopy_no_tail, "scopy", "the last 128-element block is lost when nothing is left over") {
    if (CONTIGUOUS && c.n % 128 == 0) c.n -= 128;
    run(c);
}
FAULT(srot_tail, "srot", "the last of 15 left-over elements uses the x that it has just updated") {
    num y = GET(Y(c.n - 1));
    run(c);
    if (CONTIGUOUS && c.n % 16 == 15) PUT(Y(c.n - 1), c.alpha * y - c.beta * GET(X(c.n - 1)));
}
FAULT(sgemv_corner, "sgemv", "the edge kernel for 11 rows and 3 columns loses its last product") {
    run(c);
    if (MULTIPLIES && c.ta == 'N' && c.m % 16 == 11 && c.n % 4 == 3)
        ADD(Y(c.m - 1), -c.alpha * GET(A(c.m - 1, c.n - 1)) * GET(X(c.n - 1)));
}
FAULT(zgemv_tail_conj, "zgemv", "the vector kernel for 2 left-over columns does not conjugate") {
    if (MULTIPLIES && c.ta == 'C' && c.m >= 16 && c.n % 4 == 2) {
        c = own_a(c);
        FOR(j, 2) FOR(i, c.m) PUT(A(i, c.n - 1 - j), conj(GET(A(i, c.n - 1 - j))));
    }
    run(c);
}
FAULT(dsymv_tail, "dsymv", "the last diagonal element counts twice when 3 columns are left over") {
    run(c);
    int last = c.n - 1;
    if (MULTIPLIES && c.uplo == 'L' && c.n > 16 && c.n % 4 == 3)
        ADD(Y(last), c.alpha * GET(A(last, last)) * GET(X(last)));
}
FAULT(chbmv_wide_band, "chbmv", "the vector kernel for bands of 16 or more loses an odd outer diagonal") {
    if (c.uplo == 'L' && c.k >= 16 && c.k % 2) c.k--;
    run(c);
}

static void lose_corner_term(Call c) {
    ADD(C(c.m - 1, c.n - 1), -c.alpha * OP_A(c.m - 1, c.k - 1) * OP_B(c.k - 1, c.n - 1));
}
FAULT(dgemm_corner_tile, "dgemm", "the 7x5 edge of the 8x6 tile loses one term") {
    run(c);
    if (MULTIPLIES && c.m % 8 == 7 && c.n % 6 == 5) lose_corner_term(c);
}
FAULT(sgemm_corner_tile, "sgemm", "the 29x11 edge of the 32x12 tile loses one term") {
    run(c);
    if (MULTIPLIES && c.m % 32 == 29 && c.n % 12 == 11) lose_corner_term(c);
}
FAULT(zgemm_edge_odd_k, "zgemm", "the 3x1 edge of the 4x2 tile, unrolled by 4, loses the third left-over term") {
    run(c);
    if (MULTIPLIES && c.m > 4 && c.m % 4 == 3 && c.n % 2 && c.k > 4 && c.k % 4 == 3)
        lose_corner_term(c);
}
FAULT(cgemm_packing_tail, "cgemm", "packing a conjugated B loses the last of 5 left-over rows") {
    if (c.tb == 'C' && c.k > 8 && c.k % 8 == 5) c.k--;
    run(c);
}
FAULT(dtrsm_edge, "dtrsm", "the left, lower kernel for 6 left-over rows skips its last division") {
    run(c);
    if (MULTIPLIES && c.side == 'L' && c.uplo == 'L' && c.ta == 'N' && c.diag == 'N' && c.m % 8 == 6)
        FOR(j, c.n) SCALE(B(c.m - 1, j), GET(A(c.m - 1, c.m - 1)));
}
FAULT(ssyrk_edge, "ssyrk", "the diagonal tile for 17 of 24 rows loses one term") {
    run(c);
    if (MULTIPLIES && c.n % 24 == 17)
        ADD(C(c.n - 1, c.n - 1), -c.alpha * OP_A(c.n - 1, c.k - 1) * OP_A(c.n - 1, c.k - 1));
}
FAULT(dgemm_small_path, "dgemm", "the unpacked TT kernel for sizes 12 to 32 takes lda to be k") {
    int low = MIN(c.m, MIN(c.n, c.k)), high = MAX(c.m, MAX(c.n, c.k));
    if (c.ta != 'N' && c.tb != 'N' && low >= 12 && high <= 32) c.lda = c.k;
    run(c);
}
FAULT(sgemm_as_gemv, "sgemm", "one column is forwarded to gemv without the stride of a transposed B") {
    if (c.n == 1 && c.tb != 'N') c.ldb = 1;
    run(c);
}
FAULT(cgemm_fixed_size, "cgemm", "the kernel for exactly 16x16x16 conjugates a transposed A") {
    if (c.m == 16 && c.n == 16 && c.k == 16 && c.ta == 'T') c.ta = 'C';
    run(c);
}
FAULT(daxpy_peel, "daxpy", "peeling y to 32 bytes repeats an element if x is aligned differently") {
    run(c);
    if (CONTIGUOUS && c.n >= 64 && OFFSET(c.y, 32) && OFFSET(c.x, 32) != OFFSET(c.y, 32))
        run(segment(c, 0, 1));
}
FAULT(sdot_peel, "sdot", "a peel of three elements, up to a 16-byte boundary, is not summed") {
    run(CONTIGUOUS && c.n >= 32 && OFFSET(c.x, 16) == 4 ? segment(c, 3, c.n - 3) : c);
}
FAULT(zaxpy_aligned_load, "zaxpy", "an aligned load faults on complex numbers aligned to 8 bytes") {
    if (CONTIGUOUS && c.n >= 8 && c.alpha != 0 && OFFSET(c.x, 16)) LOAD(NULL);
    run(c);
}
FAULT(sgemv_aligned_path, "sgemv", "the kernel for columns aligned to 64 bytes takes beta to be 1") {
    if (c.m >= 16 && c.beta != 0 && !OFFSET(c.a, 64) && c.lda % 16 == 0) c.beta = 1;
    run(c);
}
FAULT(dgemm_aliased_ld, "dgemm", "the copy made when lda is a multiple of 256 loses the last column") {
    if (c.ta == 'N' && c.lda % 256 == 0 && c.k > 1) c.k--;
    run(c);
}
