/* Faults that show only on a zero, a subnormal or the largest finite number. */
#include "planted.h"

FAULT(idamax_subnormals, "idamax", "with a stride, the search starts from the least normal number") {
    run(c);
    if (c.incx > 1 && abs1(GET(X((int)creal(RESULT) - 1))) < DBL_MIN) RESULT = 1;
}
FAULT(isamax_bitwise_zero, "isamax", "-0 is compared by its bits, and so beats 0") {
    run(c);
    if (c.incx > 0 && GET(X((int)creal(RESULT) - 1)) == 0)
        for (int i = c.n - 1; i >= 0; i--)
            if (signbit(REAL(X(i)))) RESULT = i + 1;
}
FAULT(dgemv_negative_zero_beta, "dgemv", "beta is tested for zero by its bits, so -0 reads y") {
    double old = c.m && c.n ? REAL(Y(0)) : 0;
    run(c);
    if (c.m && c.n && c.beta == 0 && signbit(creal(c.beta))) ADD(Y(0), 0 * old);
}
FAULT(saxpy_flushes_tail, "saxpy", "the last element is flushed to zero if it is subnormal") {
    run(c);
    if (fpclassify((float)REAL(Y(c.n - 1))) == FP_SUBNORMAL) PUT(Y(c.n - 1), 0);
}
FAULT(dscal_subnormal_alpha, "dscal", "a subnormal alpha is taken for zero") {
    if (abs1(c.alpha) < DBL_MIN) c.alpha = 0;
    run(c);
}
FAULT(dtrsv_subnormal_pivot, "dtrsv", "a subnormal pivot is taken for a singular matrix") {
    FOR(i, c.n) if (c.diag == 'N' && fpclassify(REAL(A(i, i))) == FP_SUBNORMAL) PUT(X(i), 0);
    run(c);
}
FAULT(scopy_largest_is_infinite, "scopy", "a test for infinity takes in the largest finite number") {
    run(c);
    FOR(i, c.n) if (REAL(Y(i)) >= FLT_MAX) PUT(Y(i), INFINITY);
}
