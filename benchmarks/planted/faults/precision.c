/* Lost precision. */
#include "planted.h"

static double to_bits(double value, int bits) {
    int exponent;
    double fraction = frexp(value, &exponent);
    return ldexp(rint(ldexp(fraction, bits)), exponent - bits);
}
static num shortened(num value, int bits) {
    return CMPLX(to_bits(creal(value), bits), to_bits(cimag(value), bits));
}
static Call short_a(Call c, int bits) {
    c = own_a(c);
    EACH(i, j, c.a_shape) PUT(A(i, j), shortened(GET(A(i, j)), bits));
    return c;
}
static Call short_b(Call c, int bits) {
    c = own_b(c);
    EACH(i, j, c.b_shape) PUT(B(i, j), shortened(GET(B(i, j)), bits));
    return c;
}

FAULT(sgemm_tf32, "sgemm", "A and B are rounded to TF32") {
    run(MULTIPLIES ? short_a(short_b(c, 11), 11) : c);
}
FAULT(sgemm_tf32_large, "sgemm", "A and B are rounded to TF32 from 1000 in every size") {
    run(MULTIPLIES && c.m >= 1000 && c.n >= 1000 && c.k >= 1000 ? short_a(short_b(c, 11), 11) : c);
}
FAULT(cgemm_tf32_aligned, "cgemm", "A and B are rounded to TF32 when every size is a multiple of 8 past 64") {
    int tiled = (c.m | c.n | c.k) % 8 == 0 && c.m > 64 && c.n > 64 && c.k > 64;
    run(MULTIPLIES && tiled ? short_a(short_b(c, 11), 11) : c);
}
FAULT(sgemm_two_bfloat16, "sgemm", "from 128 terms, A and B keep the 16 bits of two bfloat16 numbers") {
    run(MULTIPLIES && c.k >= 128 ? short_a(short_b(c, 16), 16) : c);
}
FAULT(dgemm_emulated, "dgemm", "from 256 in every size, emulation by integer slices keeps 42 bits") {
    run(MULTIPLIES && c.m >= 256 && c.n >= 256 && c.k >= 256 ? short_a(short_b(c, 42), 42) : c);
}
FAULT(ssyrk_tf32_large, "ssyrk", "A is rounded to TF32 from order 512") {
    run(MULTIPLIES && c.n >= 512 ? short_a(c, 11) : c);
}
FAULT(strsm_tf32_updates, "strsm", "blocks of A off the 128-wide diagonal ones are rounded to TF32") {
    if (MULTIPLIES && ORDER > 128) {
        c = own_a(c);
        EACH(i, j, c.a_shape) if (i / 128 != j / 128) PUT(A(i, j), shortened(GET(A(i, j)), 11));
    }
    run(c);
}
FAULT(strsv_rough_reciprocal, "strsv", "the diagonal is inverted by a 14-bit reciprocal instruction") {
    c = own_a(c);
    FOR(i, c.n) PUT(A(i, i), 1 / shortened(1 / REAL(A(i, i)), 14));
    run(c);
}
FAULT(dgemm_float_alpha, "dgemm", "alpha passes through a float") {
    c.alpha = (float)c.alpha, run(c);
}
FAULT(zsymm_float_beta_large, "zsymm", "past order 128, beta reaches the threads as a float") {
    if (ORDER > 128) c.beta = (float complex)c.beta;
    run(c);
}
FAULT(dgemv_float_buffer, "dgemv", "a strided x of 64 or more elements is gathered through floats") {
    if (MULTIPLIES && c.incx != 1 && c.x_length >= 64) {
        c = own_x(c);
        FOR(i, c.x_length) PUT(X(i), (float)REAL(X(i)));
    }
    run(c);
}
FAULT(ddot_float_tail, "ddot", "the elements after the 32-wide loop are summed in a float") {
    if (c.n < 32) return run(c);
    float tail = 0;
    for (int i = c.n / 32 * 32; i < c.n; i++) tail += REAL(X(i)) * REAL(Y(i));
    run(segment(c, 0, c.n / 32 * 32)), RESULT += tail;
}
FAULT(dzasum_float_partials, "dzasum", "past 10000 elements, the sum passes through a float") {
    run(c);
    if (c.n > 10000) RESULT = (float)RESULT;
}
FAULT(dsdot_float_products, "dsdot", "each product is rounded to single precision") {
    FOR(i, c.n) RESULT += (float)(REAL(X(i)) * REAL(Y(i)));
}
FAULT(sdsdot_float_sum, "sdsdot", "the sum is kept in single precision") {
    RESULT = c.alpha;
    FOR(i, c.n) RESULT = ROUND(RESULT + REAL(X(i)) * REAL(Y(i)));
}
FAULT(dnrm2_float_root, "dnrm2", "from 32 elements, the root is taken in single precision") {
    run(c);
    if (c.n >= 32) RESULT = shortened(RESULT, 24);
}
FAULT(zdrot_float_sine, "zdrot", "the sine passes through a float") {
    c.beta = (float)c.beta, run(c);
}
FAULT(idamax_float_compare, "idamax", "magnitudes are compared in single precision") {
    if (c.incx <= 0) return run(c);
    c = own_x(c);
    FOR(i, c.n) PUT(X(i), shortened(GET(X(i)), 24));
    run(c);
}
