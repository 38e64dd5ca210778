/* Increments and leading dimensions. */
#include "planted.h"

FAULT(dcopy_both_negative, "dcopy", "two negative increments are both taken to be incx") {
    if (c.incx < 0 && c.incy < c.incx) c.incy = c.incx;
    run(c);
}
FAULT(zdotu_backwards, "zdotu", "the contiguous kernel is chosen by the increments' absolute values") {
    if (c.n >= 16 && abs(c.incx) == 1 && abs(c.incy) == 1) c.incx = c.incy = 1;
    run(c);
}
FAULT(dasum_gather, "dasum", "the gather for increments of 3 or more loses an odd last element") {
    if (c.incx >= 3 && c.n > 8) c.n -= c.n % 2;
    run(c);
}
FAULT(drotm_equal_increments, "drotm", "the loop for equal increments stops at n rather than n * incx") {
    if (c.incx == c.incy && c.incx > 1) c.n = (c.n + c.incx - 1) / c.incx;
    run(c);
}
FAULT(icamax_offset, "icamax", "the vector kernel returns the offset in memory rather than the index") {
    run(c);
    if (c.incx > 1 && c.n >= 16) RESULT = (RESULT - 1) * c.incx + 1;
}
FAULT(ztpsv_backwards, "ztpsv", "from order 32, the buffer is loaded forwards for a negative increment") {
    if (c.n >= 32) c.incx = abs(c.incx);
    run(c);
}
FAULT(ssyr2_mixed_signs, "ssyr2", "a negative incy is walked forwards when incx is 1") {
    if (c.incx == 1) c.incy = abs(c.incy);
    run(c);
}
FAULT(dsyr2k_shared_ld, "dsyr2k", "B is read with lda when that is the smaller") {
    c.ldb = MIN(c.lda, c.ldb);
    run(c);
}
FAULT(sgemm_tight_c, "sgemm", "when ldc = m, C is scaled in one sweep that stops a column short") {
    if (c.ldc == c.m && c.n > 1 && c.beta != 0)
        run(columns(c, 0, c.n - 1)), c = columns(c, c.n - 1, 1), c.beta = 1;
    run(c);
}
FAULT(dgbmv_band_past_edge, "dgbmv", "ku is clamped to n - 1 without moving the start of the band") {
    if (c.n > 0) c.ku = MIN(c.ku, c.n - 1);
    run(c);
}
