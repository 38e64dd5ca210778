/* Other correct ways to solve triangular systems. */
#include "planted.h"

/* A solve on the right is one on the left with everything transposed. */
#define LEFT (c.side == 'L')
#define FORWARD (((c.uplo == 'L') == (c.ta == 'N')) == LEFT)
#define T(i, j) (LEFT ? OP_A(i, j) : OP_A(j, i))
#define UNKNOWN(i, j) (LEFT ? B(i, j) : B(j, i))
enum { BLOCK = 32 };

static void substitute(Call c, int first, int count, num *x) {
    FOR(step, count) {
        int i = FORWARD ? step : count - 1 - step;
        FOR(earlier, step) {
            int j = FORWARD ? earlier : count - 1 - earlier;
            x[i] = ROUND(x[i] - ROUND(T(first + i, first + j) * x[j]));
        }
        if (c.diag == 'N') x[i] = ROUND(x[i] * ROUND(1 / T(first + i, first + i)));
    }
}
static void eliminate(Call c, int first, int count) {
    int rest = FORWARD ? first + count : 0, left_over = FORWARD ? ORDER - rest : first;
    Call g = blank_gemm(c.type);
    char *block = LEFT == (c.ta == 'N') ? A(rest, first) : A(first, rest);
    g.alpha = -1, g.beta = 1, g.k = count, g.c = UNKNOWN(rest, 0), g.ldc = c.ldb;
    if (LEFT) g.m = left_over, g.n = c.n, g.a = block, g.lda = c.lda, g.ta = c.ta, g.b = B(first, 0), g.ldb = c.ldb;
    else g.m = c.m, g.n = left_over, g.a = B(0, first), g.lda = c.ldb, g.b = block, g.ldb = c.lda, g.tb = c.ta;
    run(g);
}
static void solve_by_blocks(Call c, int invert) {
    if (!MULTIPLIES) return run(c);
    EACH(i, j, c.b_shape) SCALE(B(i, j), c.alpha);
    for (int done = 0; done < ORDER; done += BLOCK) {
        int count = MIN(BLOCK, ORDER - done), first = FORWARD ? done : ORDER - done - count;
        num inverse[BLOCK][BLOCK] = {0}, x[BLOCK];
        if (invert) FOR(l, count) inverse[l][l] = 1, substitute(c, first, count, inverse[l]);
        FOR(j, LEFT ? c.n : c.m) {
            FOR(i, count) x[i] = GET(UNKNOWN(first + i, j));
            if (!invert) substitute(c, first, count, x);
            FOR(i, count) {
                num sum = invert ? 0 : x[i];
                if (invert) FOR(l, count) if (FORWARD ? l <= i : l >= i) sum = ROUND(sum + inverse[l][i] * x[l]);
                PUT(UNKNOWN(first + i, j), sum);
            }
        }
        eliminate(c, first, count);
    }
}
SOUND(trsm_reciprocal, "dtrsm ctrsm", "blocked, multiplying by the reciprocal of the diagonal") {
    solve_by_blocks(c, 0);
}
SOUND(trsm_block_inverse, "strsm ztrsm", "diagonal blocks of 32 are inverted and multiplied") {
    solve_by_blocks(c, 1);
}
SOUND(trsv_reciprocal, "strsv ztrsv", "blocked, multiplying by the reciprocal of the diagonal") {
    Call s = own_x(c);
    s.b = s.x, s.m = s.ldb = c.n, s.n = 1, s.alpha = 1, s.b_shape = (Shape){c.n, 1};
    if (c.n > 0) solve_by_blocks(s, 0);
    FOR(i, c.n) PUT(X(i), GET(AT(s.b, i)));
}
