/* Shortcuts for special alpha and beta, and for empty sizes. */
#include "planted.h"

FAULT(dgemm_beta_zero, "dgemm", "beta = 0 multiplies the old C") {
    if (c.beta != 0) return run(c);
    EACH(i, j, c.c_shape) SCALE(C(i, j), 0);
    c.beta = 1, run(c);
}
FAULT(sgemm_beta_zero_edge, "sgemm", "beta = 0 multiplies the old C in the last of 3 left-over rows") {
    if (c.beta != 0 || c.m < 16 || c.m % 16 != 3) return run(c);
    run(rows(c, 0, c.m - 1));
    c = rows(c, c.m - 1, 1);
    FOR(j, c.n) SCALE(C(0, j), 0);
    c.beta = 1, run(c);
}
FAULT(zgemm_beta_zero_large, "zgemm", "past 256 in every size, beta = 0 multiplies the old C") {
    if (c.beta != 0 || c.m <= 256 || c.n <= 256 || c.k <= 256) return run(c);
    EACH(i, j, c.c_shape) SCALE(C(i, j), 0);
    c.beta = 1, run(c);
}
FAULT(chemv_beta_zero, "chemv", "beta = 0 multiplies the old y when y is strided") {
    if (c.beta != 0 || c.incy == 1) return run(c);
    FOR(i, c.n) SCALE(Y(i), 0);
    c.beta = 1, run(c);
}
FAULT(cgemm_alpha_zero, "cgemm", "alpha = 0 still multiplies A and B") {
    run(c);
    if (c.alpha == 0 && c.k > 0) EACH(i, j, c.c_shape) ADD(C(i, j), 0 * OP_A(i, 0) * OP_B(0, j));
}
FAULT(strsm_alpha_zero, "strsm", "alpha = 0 multiplies the old B") {
    if (c.alpha != 0) return run(c);
    EACH(i, j, c.b_shape) SCALE(B(i, j), 0);
}
FAULT(daxpy_alpha_zero, "daxpy", "alpha = 0 still multiplies x") {
    if (c.alpha != 0) return run(c);
    FOR(i, c.n) ADD(Y(i), 0 * GET(X(i)));
}
FAULT(dgemm_k_zero, "dgemm", "k = 0 returns without scaling C") {
    if (c.k > 0) run(c);
}
FAULT(zherk_k_zero, "zherk", "k = 0 with beta = 0 returns without clearing C") {
    if (c.k > 0 || c.beta != 0) run(c);
}
FAULT(dgemv_empty_scales, "dgemv", "y is scaled by beta when x is empty") {
    if (c.x_length > 0) return run(c);
    FOR(i, c.y_length) SCALE(Y(i), c.beta);
}
FAULT(sgemm_alpha_minus_one, "sgemm", "the kernel for alpha = -1 and beta = 1 adds") {
    if (c.alpha == -1 && c.beta == 1) c.alpha = 1;
    run(c);
}
FAULT(dsymm_beta_minus_one, "dsymm", "scaling is skipped when the absolute value of beta is 1") {
    if (c.beta == -1) c.beta = 1;
    run(c);
}
FAULT(zgemv_alpha_imaginary, "zgemv", "alpha counts as zero when its real part is") {
    if (creal(c.alpha) == 0) c.alpha = 0;
    run(c);
}
FAULT(csymm_beta_imaginary, "csymm", "beta counts as zero when its real part is") {
    if (creal(c.beta) == 0) c.beta = 0;
    run(c);
}
FAULT(ztrsm_alpha_real_one, "ztrsm", "alpha counts as one when its real part is") {
    if (creal(c.alpha) == 1) c.alpha = 1;
    run(c);
}
FAULT(cgeru_alpha_real, "cgeru", "the kernel for a real alpha other than 1 conjugates y") {
    if (cimag(c.alpha) == 0 && c.alpha != 1) c.sound = blank("cgerc").sound;
    run(c);
}
FAULT(dgemm_beta_nearly_one, "dgemm", "beta is compared with 1 in single precision") {
    if ((float)c.beta == 1) c.beta = 1;
    run(c);
}
FAULT(dscal_nearly_one, "dscal", "alpha within 1e-10 of 1 counts as 1") {
    if (cabs(c.alpha - 1) >= 1e-10) run(c);
}
FAULT(dger_alpha_tiny, "dger", "alpha below machine epsilon counts as zero") {
    if (cabs(c.alpha) >= DBL_EPSILON) run(c);
}
FAULT(caxpy_alpha_squared, "caxpy", "alpha counts as zero when its square underflows") {
    if ((float)creal(c.alpha * conj(c.alpha)) != 0) run(c);
}
ANY_CALL_FAULT(sdsdot_empty, "sdsdot", "n = 0 returns 0 rather than sb") {
    if (c.n > 0) run(c);
}
ANY_CALL_FAULT(isamax_empty, "isamax", "n = 0 returns 1") {
    run(c);
    if (c.n == 0) RESULT = 1;
}
ANY_CALL_FAULT(dswap_negative_n, "dswap", "a negative n swaps one element") {
    if (c.n < 0) c.n = 1;
    run(c);
}
