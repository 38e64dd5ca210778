/* Cache blocks and the division of work among threads. */
#include "planted.h"

static Call accumulating(Call c) { return c.beta = 1, c; }

FAULT(dgemm_beta_per_panel, "dgemm", "beta is applied again for the terms past 256") {
    if (c.k > 256) run(panel(c, 0, 256)), c = panel(c, 256, c.k - 256);
    run(c);
}
FAULT(sgemm_last_panel, "sgemm", "a last, partial panel of 512 terms is lost after two whole ones") {
    if (c.k > 1024) c.k -= c.k % 512;
    run(c);
}
FAULT(zgemm_second_block, "zgemm", "rows past 1000 are packed without conjugation") {
    if (c.m > 1000 && c.ta == 'C') run(rows(c, 0, 1000)), c = rows(c, 1000, c.m - 1000), c.ta = 'T';
    run(c);
}
FAULT(cgemm_block_offset, "cgemm", "columns past 768 are found in B by k rather than by ldb") {
    if (c.n > 768 && c.tb == 'N') {
        char *wrong = AT(c.b, 768L * c.k);
        run(columns(c, 0, 768)), c = columns(c, 768, c.n - 768), c.b = wrong;
    }
    run(c);
}
FAULT(sgemm_whole_blocks, "sgemm", "the last block of rows is empty when m is a multiple of 256") {
    if (c.m > 256 && c.m % 256 == 0) c.m -= 256;
    run(c);
}
FAULT(dgemm_thread_share, "dgemm", "past 512 in every size, an odd last column goes to no thread") {
    if (c.m > 512 && c.n > 512 && c.k > 512) c.n -= c.n % 2;
    run(c);
}
FAULT(dgemm_one_element, "dgemm", "past 1000 in every size, one element at a block corner loses a term") {
    run(c);
    if (MULTIPLIES && c.m > 1000 && c.n > 1000 && c.k > 1000)
        ADD(C(767, 959), -c.alpha * OP_A(767, 511) * OP_B(511, 959));
}
FAULT(sgemm_split_k, "sgemm", "splitting more than 4096 terms among 4 threads loses the remainder") {
    if (c.k > 4096 && c.m <= 128 && c.n <= 128) c.k -= c.k % 4;
    run(c);
}
FAULT(dgemm_tall, "dgemm", "the kernel for over 4096 rows and at most 16 columns repeats a row") {
    run(c);
    if (c.m > 4096 && c.n <= 16) run(rows(c, 4096, 1));
}
FAULT(dtrsm_alpha_per_block, "dtrsm", "alpha is applied again to rows past 256") {
    run(c);
    if (c.side == 'L') EACH(i, j, c.b_shape) if (i >= 256) SCALE(B(i, j), c.alpha);
}
FAULT(ztrmm_block_diagonal, "ztrmm", "on the right, diagonal blocks past 512 ignore the unit flag") {
    if (MULTIPLIES && c.side == 'R' && c.diag == 'U' && c.n > 512) {
        c = own_a(c), c.diag = 'N';
        FOR(i, 512) PUT(A(i, i), 1);
    }
    run(c);
}
FAULT(dsyrk_block_spill, "dsyrk", "the diagonal block at 384 is stored into the other triangle too") {
    run(c);
    if (MULTIPLIES && c.n > 385 && c.uplo == 'L') PUT(C(384, 385), GET(C(385, 384)));
}
FAULT(cher2k_second_panel, "cher2k", "alpha is left conjugated for the terms past 256") {
    if (c.k > 256)
        run(panel(c, 0, 256)), c = accumulating(panel(c, 256, c.k - 256)), c.alpha = conj(c.alpha);
    run(c);
}
FAULT(ssymm_block_mirror, "ssymm", "packing past row 640 takes one element from the other triangle") {
    if (MULTIPLIES && ORDER > 641 && c.uplo == 'U') c = own_a(c), PUT(A(640, 641), GET(A(641, 640)));
    run(c);
}
FAULT(dgemv_buffer_refill, "dgemv", "the 4096-element buffer for a strided x is refilled without the stride") {
    if (MULTIPLIES && c.x_length > 4096 && c.incx > 1) {
        char *x = c.x;
        c = own_x(c);
        memcpy(X(4096), AT(x, 4096), (c.x_length - 4096L) * c.size);
    }
    run(c);
}
FAULT(cgemv_beta_per_block, "cgemv", "beta is applied again for the columns past 2048") {
    if (c.ta == 'N' && c.n > 2048 && c.incx > 0) {
        Call first = c;
        first.n = 2048, run(first);
        c.a = A(0, 2048), c.x = X(2048), c.n -= 2048;
    }
    run(c);
}
FAULT(strsv_block_update, "strsv", "the update from the first block of 128 skips its last column") {
    if (c.n > 128 && c.uplo == 'L' && c.ta == 'N') {
        c = own_a(c);
        for (int i = 128; i < c.n; i++) PUT(A(i, 127), 0);
    }
    run(c);
}
FAULT(dger_threads_backwards, "dger", "past 65536 elements, threads walk a negative incy forwards") {
    if ((long)c.m * c.n > 65536) c.incy = abs(c.incy);
    run(c);
}
FAULT(sgbmv_thread_seam, "sgbmv", "past 2000 columns, the column between two threads' shares is lost") {
    if (MULTIPLIES && c.ta == 'N' && c.n > 2000) c = own_x(c), PUT(X(c.n / 2), 0);
    run(c);
}
FAULT(zhpr_thread_share, "zhpr", "past order 400, dividing the triangle by area loses the last column") {
    if (c.uplo == 'U' && c.n > 400 && c.incx > 0) c.n--;
    run(c);
}
FAULT(daxpy_thread_share, "daxpy", "past a million elements, the remainder after 4 shares is lost") {
    run(c.n > 1000000 ? segment(c, 0, c.n / 4 * 4) : c);
}
FAULT(cdotc_threads, "cdotc", "past a million elements, the second thread's sum is conjugated") {
    if (c.n <= 1000000) return run(c);
    run(segment(c, 0, c.n / 2));
    num first = RESULT;
    run(segment(c, c.n / 2, c.n - c.n / 2));
    RESULT = first + conj(RESULT);
}
FAULT(idamax_threads, "idamax", "past a million elements, the second thread's index lacks its offset") {
    run(c);
    if (c.n > 1000000 && creal(RESULT) > c.n / 2) RESULT -= c.n / 2;
}
FAULT(dscal_threads_strided, "dscal", "past a million elements, the second share starts without the stride") {
    if (c.n > 1000000 && c.incx > 0)
        run(segment(c, 0, c.n / 2)), c.x = AT(c.x, c.n / 2), c.n -= c.n / 2;
    run(c);
}
FAULT(snrm2_thread_seam, "snrm2", "past 100000 elements, the last 256 go to no thread") {
    run(c.n > 100000 ? segment(c, 0, c.n - 256) : c);
}
