/* Other correct ways to multiply matrices. */
#include "planted.h"

SOUND(panels_backwards, "dgemm ssyrk zher2k", "panels of 48 terms are added from the last to the first") {
    if (!MULTIPLIES) return run(c);
    for (int first = (c.k - 1) / 48 * 48; first >= 0; first -= 48, c.beta = 1)
        run(panel(c, first, MIN(48, c.k - first)));
}
SOUND(gemm_alpha_on_a, "sgemm zgemm", "alpha is applied to A first") {
    if (!MULTIPLIES) return run(c);
    c = own_a(c);
    EACH(i, j, c.a_shape) SCALE(A(i, j), conj_if(c.ta == 'C', c.alpha));
    c.alpha = 1, run(c);
}
SOUND(gemm_alpha_on_b, "dgemm cgemm", "alpha is applied to B first") {
    if (!MULTIPLIES) return run(c);
    c = own_b(c);
    EACH(i, j, c.b_shape) SCALE(B(i, j), conj_if(c.tb == 'C', c.alpha));
    c.alpha = 1, run(c);
}

/* The product of weighted sums of the real and imaginary parts of op(A) and op(B), m by n. */
static char *real_product(Call c, char type, int re, int im) {
    Call g = blank_gemm(type);
    g.m = g.lda = g.ldc = c.m, g.n = c.n, g.k = g.ldb = c.k, g.alpha = 1;
    g.a = scratch(g, (long)c.m * c.k), g.b = scratch(g, (long)c.k * c.n), g.c = scratch(g, (long)c.m * c.n);
#define PARTS(value) ((re ? creal(value) : 0) + (im ? cimag(value) : 0))
    FOR(l, c.k) FOR(i, c.m) put(type, g.a + (i + (long)l * c.m) * g.size, PARTS(OP_A(i, l)));
    FOR(j, c.n) FOR(l, c.k) put(type, g.b + (l + (long)j * c.k) * g.size, PARTS(OP_B(l, j)));
    run(g);
    return g.c;
}
static void update(Call c, int i, int j, num product) {
    PUT(C(i, j), c.alpha * product + (c.beta == 0 ? 0 : c.beta * GET(C(i, j))));
}
SOUND(gemm_wide, "sgemm", "the product is formed in double precision and rounded once") {
    if (!MULTIPLIES) return run(c);
    double *product = (double *)real_product(c, 'd', 1, 0);
    EACH(i, j, c.c_shape) update(c, i, j, *product++);
}
SOUND(gemm_3m, "zgemm", "the 3M method, whose error is bounded by the product of the moduli") {
    if (!MULTIPLIES) return run(c);
    double *re = (double *)real_product(c, 'd', 1, 0), *im = (double *)real_product(c, 'd', 0, 1);
    double *both = (double *)real_product(c, 'd', 1, 1);
    EACH(i, j, c.c_shape) update(c, i, j, CMPLX(*re - *im, *both - *re - *im)), re++, im++, both++;
}
