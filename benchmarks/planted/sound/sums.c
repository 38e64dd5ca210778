/* Other correct ways to sum, at levels 1 and 2. */
#include "planted.h"

#define SUMS_NOTHING (!c.y && c.incx <= 0)

static num term(Call c, int i) {
    if (!c.y) return abs1(GET(X(i)));
    return conj_if(c.name[4] == 'c', GET(X(i))) * GET(Y(i));
}
static num halves(Call c, int first, int count) {
    if (count == 1) return ROUND(term(c, first));
    return ROUND(halves(c, first, count / 2) + halves(c, first + count / 2, count - count / 2));
}
static num fused(Call c, num a, num b, num sum) {
    if (!COMPLEX) return SINGLE ? fmaf(a, b, sum) : fma(a, b, sum);
    double re = ROUND(fma(creal(a), creal(b), creal(sum))), im = ROUND(fma(creal(a), cimag(b), cimag(sum)));
    return ROUND(CMPLX(fma(-cimag(a), cimag(b), re), fma(cimag(a), creal(b), im)));
}

SOUND(sum_reversed, "sdot zdotu dasum", "terms are added from the last to the first") {
    if (!SUMS_NOTHING) FOR(i, c.n) RESULT = ROUND(RESULT + ROUND(term(c, c.n - 1 - i)));
}
SOUND(sum_pairwise, "ddot cdotc sasum", "terms are added pairwise") {
    if (!SUMS_NOTHING) RESULT = halves(c, 0, c.n);
}
SOUND(sum_in_lanes, "sdot zdotc scasum", "terms are added in 64 lanes") {
    num lanes[64] = {0};
    if (!SUMS_NOTHING) FOR(i, c.n) lanes[i % 64] = ROUND(lanes[i % 64] + ROUND(term(c, i)));
    FOR(i, 64) RESULT = ROUND(RESULT + lanes[i]);
}
SOUND(sum_wide, "sdot cdotu sasum", "terms are added in double precision") {
    if (!SUMS_NOTHING) FOR(i, c.n) RESULT += term(c, i);
}
SOUND(dot_fused, "ddot cdotu", "each term is added by fused multiply-add") {
    FOR(i, c.n) RESULT = fused(c, GET(X(i)), GET(Y(i)), RESULT);
}
SOUND(axpy_fused, "saxpy zaxpy", "fused multiply-add") {
    if (c.alpha != 0) FOR(i, c.n) PUT(Y(i), fused(c, c.alpha, GET(X(i)), GET(Y(i))));
}
SOUND(rot_fused, "srot drot", "fused multiply-add") {
    FOR(i, c.n) {
        num x = GET(X(i)), y = GET(Y(i));
        PUT(X(i), fused(c, c.alpha, x, ROUND(c.beta * y)));
        PUT(Y(i), fused(c, -c.beta, x, ROUND(c.alpha * y)));
    }
}
SOUND(gemv_fused_backwards, "sgemv zgemv", "fused dot products from the last term, then alpha, then beta") {
    if (!MULTIPLIES) return run(c);
    FOR(i, c.y_length) {
        num sum = 0;
        for (int j = c.x_length; j--;) sum = fused(c, OP_A(i, j), GET(X(j)), sum);
        PUT(Y(i), fused(c, c.alpha, sum, c.beta == 0 ? 0 : ROUND(c.beta * GET(Y(i)))));
    }
}
SOUND(symv_alpha_on_x, "dsymv chemv", "alpha is applied to x first") {
    if (!MULTIPLIES) return run(c);
    c = own_x(c);
    FOR(i, c.n) SCALE(X(i), c.alpha);
    c.alpha = 1, run(c);
}
