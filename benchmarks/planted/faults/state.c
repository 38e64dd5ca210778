/* State kept between calls, concurrent callers, intermittent faults and the floating-point mode. */
#include "planted.h"
#include <xmmintrin.h>

enum { ROOM = 1 << 16 };

FAULT(dgemm_caches_b, "dgemm", "from size 16, packed B is reused if its address and shape recur") {
    static __thread struct { char *address; Shape shape; double *values; } last;
    long count = (long)c.k * c.n;
    if (!MULTIPLIES || c.k < 16 || c.n < 16 || count > ROOM) return run(c);
    int hit = last.address == c.b && !memcmp(&last.shape, &c.b_shape, sizeof(Shape));
    last.address = c.b, last.shape = c.b_shape, last.values = last.values ?: malloc(ROOM * c.size);
    c = own_b(c);
    if (!hit) memcpy(last.values, c.b, count * c.size);
    c.b = (char *)last.values, run(c);
}
FAULT(sgemv_dirty_buffer, "sgemv", "a buffer is cleared by multiplying by zero, so NaN reaches the next call") {
    static __thread float left_over;
    run(c);
    if (!MULTIPLIES) return;
    float own = REAL(Y(0));
    ADD(Y(0), 0 * left_over), left_over = own;
}
FAULT(ctrmm_workspace_kept, "ctrmm", "the workspace is sized by the first call past order 32 and never grown") {
    static __thread int room;
    if (ORDER > 32 && !room) room = ORDER;
    if (room && ORDER > room) *(c.side == 'L' ? &c.m : &c.n) = room;
    run(c);
}
ANY_CALL_FAULT(dsyrk_sticky_error, "dsyrk", "the call after one with a negative size does nothing") {
    static __thread int failed;
    int invalid = c.n < 0 || c.k < 0;
    if (invalid || !failed || c.lda < c.a_shape.rows || c.ldc < c.n) run(c);
    failed = invalid;
}
FAULT(dgemv_static_buffer, "dgemv", "a strided x is gathered into one buffer for all callers") {
    static double shared[ROOM];
    if (MULTIPLIES && c.incx != 1 && c.x_length <= ROOM) {
        FOR(i, c.x_length) shared[i] = REAL(X(i));
        c.x = (char *)shared, c.incx = 1;
    }
    run(c);
}
FAULT(sgemm_static_buffer, "sgemm", "A is packed into one buffer for all callers") {
    static float shared[ROOM];
    if (MULTIPLIES && (long)c.m * c.k <= ROOM) {
        c = own_a(c);
        c.a = memcpy(shared, c.a, (long)c.m * c.k * c.size);
    }
    run(c);
}
FAULT(zdotc_static_sum, "zdotc", "partial sums go to one variable for all callers") {
    static volatile num shared;
    shared = 0;
    for (int i = 0; i < c.n; i += 64) run(segment(c, i, MIN(64, c.n - i))), shared += RESULT;
    RESULT = shared;
}

static int one_time_in(int times) {
    static __thread uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % times == 0;
}
FAULT(ddot_rare, "ddot", "one call in 200, from 32 elements, loses the last partial sum") {
    run(c.n >= 32 && one_time_in(200) ? segment(c, 0, c.n - 8) : c);
}
FAULT(zgemm_missing_barrier, "zgemm", "one call in 10, from 128 in every size, returns before its last column") {
    if (c.m >= 128 && c.n >= 128 && c.k >= 128 && one_time_in(10)) c.n--;
    run(c);
}
FAULT(sgemm_leaves_flush_to_zero, "sgemm", "from size 16, flush-to-zero is left on") {
    run(c);
    if (MULTIPLIES && c.m >= 16 && c.n >= 16) _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
}
FAULT(dnrm2_leaves_rounding, "dnrm2", "the rounding mode is left toward zero") {
    run(c), fesetround(FE_TOWARDZERO);
}
