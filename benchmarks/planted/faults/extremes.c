/* Overflow, underflow, NaN, Inf, ties, and the branches of the rotations. */
#include "planted.h"

static double unscaled_norm(Call c) {
    double sum = 0;
    FOR(i, c.n) sum = ROUND(sum + ROUND(creal(GET(X(i)) * conj(GET(X(i))))));
    return sqrt(sum);
}
FAULT(dnrm2_unscaled, "dnrm2", "squares are summed without scaling") {
    RESULT = unscaled_norm(c);
}
FAULT(scnrm2_underflow, "scnrm2", "the scaled sum is used after an overflow but not after an underflow") {
    RESULT = unscaled_norm(c);
    if (!isfinite(creal(RESULT))) run(c);
}
FAULT(snrm2_vector_unscaled, "snrm2", "the vector kernel, from 32 elements, does not scale") {
    if (c.incx == 1 && c.n >= 32) RESULT = unscaled_norm(c);
    else run(c);
}
FAULT(dznrm2_scale_from_real, "dznrm2", "the scale is chosen from the real parts alone") {
    double scale = 0, sum = 0;
    FOR(i, c.n) scale = fmax(scale, fabs(REAL(X(i))));
    if (scale == 0) scale = 1;
    if (isinf(scale)) return run(c);
    FOR(i, c.n) sum += pow(REAL(X(i)) / scale, 2) + pow(cimag(GET(X(i))) / scale, 2);
    RESULT = scale * sqrt(sum);
}
FAULT(dnrm2_drops_middle, "dnrm2", "of three accumulators, the middle one is dropped if the large one is used") {
    int large = 0;
    FOR(i, c.n) large |= fabs(REAL(X(i))) > 0x1p486;
    c = own_x(c);
    if (large) FOR(i, c.n) if (fabs(REAL(X(i))) <= 0x1p486) PUT(X(i), 0);
    run(c);
}
FAULT(dnrm2_subnormal, "dnrm2", "the reciprocal of a subnormal scale overflows") {
    double scale = 0;
    FOR(i, c.n) scale = fmax(scale, fabs(REAL(X(i))));
    run(c);
    if (scale > 0 && isinf(1 / scale)) RESULT = INFINITY;
}

static Call without_nan(Call c) {
    c = own_x(c);
    FOR(i, c.x_length) if (isnan(REAL(X(i)))) PUT(X(i), 0);
    return c;
}
FAULT(snrm2_skips_nan, "snrm2", "a test for elements above zero skips NaN") {
    run(without_nan(c));
}
FAULT(dasum_skips_nan, "dasum", "the vector kernel's max(x, 0) - min(x, 0) drops NaN") {
    run(c.incx == 1 && c.n >= 16 ? without_nan(c) : c);
}
FAULT(sgemv_skips_nan, "sgemv", "a test for columns worth adding skips NaN in x") {
    run(MULTIPLIES && c.ta == 'N' ? without_nan(c) : c);
}
FAULT(sgemm_saturates, "sgemm", "a clamp left in the store turns Inf into the largest float") {
    run(c);
    if (MULTIPLIES) EACH(i, j, c.c_shape) if (isinf(REAL(C(i, j)))) PUT(C(i, j), copysign(FLT_MAX, REAL(C(i, j))));
}

static void search(Call c, int lanes, double (*size)(num)) {
    int best = 0;
    FOR(lane, lanes) for (int i = lane; i < c.n; i += lanes) if (size(GET(X(i))) > size(GET(X(best)))) best = i;
    RESULT = c.incx > 0 ? best + 1 : 0;
}
FAULT(isamax_lane_ties, "isamax", "a tie goes to the lowest of 8 lanes rather than the lowest index") {
    search(c, c.n >= 16 ? 8 : 1, abs1);
}
FAULT(izamax_modulus, "izamax", "elements are compared by modulus") {
    search(c, 1, cabs);
}
FAULT(idamax_block_ties, "idamax", "a tie between blocks of 1024 goes to the later block") {
    run(c);
    int best = creal(RESULT) - 1;
    if (best >= 0) for (int i = best; i < c.n; i++)
        if (i / 1024 > best / 1024 && abs1(GET(X(i))) == abs1(GET(X(best)))) best = i;
    RESULT = best + 1;
}

FAULT(srotg_unscaled, "srotg", "a * a + b * b overflows") {
    float a = REAL(c.x), b = REAL(c.y);
    run(c);
    if (a != 0 && b != 0 && isinf(a * a + b * b)) PUT(c.x, INFINITY), PUT(c.cosine, 0), PUT(c.sine, 0);
}
FAULT(zrotg_underflow, "zrotg", "b counts as zero when its square underflows") {
    num zero = 0;
    if (pow(cabs(GET(c.y)), 2) == 0) c.y = (char *)&zero;
    run(c);
}
FAULT(drotg_tie_sign, "drotg", "r takes the sign of a when the magnitudes tie") {
    int opposite = REAL(c.x) == -REAL(c.y) && REAL(c.x) != 0;
    run(c);
    if (opposite) SCALE(c.x, -1), SCALE(c.y, -1), SCALE(c.cosine, -1), SCALE(c.sine, -1);
}
FAULT(drotg_z, "drotg", "z is 0 rather than 1 when a is zero") {
    run(c);
    if (REAL(c.cosine) == 0) PUT(c.y, 0);
}
FAULT(crotg_a_zero, "crotg", "a = 0 gives s = 1 with r = |b|, a mixture of the two conventions") {
    int zero = GET(c.x) == 0;
    run(c);
    if (zero) PUT(c.sine, 1);
}
FAULT(drotmg_rescales_once, "drotmg", "d1 and d2 are rescaled at most once") {
    modified_givens(c, 1);
}
FAULT(srotmg_stale_flag, "srotmg", "rescaling d2 alone leaves the flag at 0") {
    double d1 = REAL(c.d1);
    run(c);
    if (d1 > 0 && REAL(c.param) == -1 && REAL(AT(c.param, 1)) == 1) PUT(c.param, 0);
}
FAULT(drotmg_negative_d1, "drotmg", "a negative d1 is not zeroed") {
    double d1 = REAL(c.d1);
    run(c);
    if (d1 < 0) PUT(c.d1, d1);
}
FAULT(srotm_implied_entries, "srotm", "flag 0 multiplies the two implied entries by zero") {
    run(c);
    if (REAL(c.param) == 0) ADD(X(0), 0 * REAL(AT(c.param, 1)) + 0 * REAL(AT(c.param, 4)));
}
