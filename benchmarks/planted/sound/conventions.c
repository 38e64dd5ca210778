/* Other correct norms, and choices on which libraries differ. */
#include "planted.h"

static double squares(Call c, double scale) {
    double sum = 0;
    FOR(i, c.n) FOR(imaginary, 1 + COMPLEX) {
        double part = ROUND((imaginary ? cimag(GET(X(i))) : REAL(X(i))) / scale);
        sum = ROUND(sum + ROUND(part * part));
    }
    return sum;
}
static double scaled_norm(Call c) {
    double scale = 0;
    FOR(i, c.n) scale = fmax(scale, fmax(fabs(REAL(X(i))), fabs(cimag(GET(X(i))))));
    if (scale == 0 || isinf(scale)) scale = 1;
    return scale * creal(ROUND(sqrt(squares(c, scale))));
}
SOUND(nrm2_scaled, "snrm2 dznrm2", "every element is divided by the largest") {
    RESULT = scaled_norm(c);
}
SOUND(nrm2_with_fallback, "dnrm2 scnrm2", "no scaling unless the sum overflows or is very small") {
    double sum = squares(c, 1);
    RESULT = isfinite(sum) && sum > (SINGLE ? 0x1p-70 : 0x1p-900) ? sqrt(sum) : scaled_norm(c);
}
SOUND(rotg_r_is_b, "crotg zrotg", "a = 0 gives c = 0, s = 1 and r = b, as up to LAPACK 3.9.1") {
    if (GET(c.x) != 0) return run(c);
    put(SINGLE ? 's' : 'd', c.cosine, 0), PUT(c.sine, 1), PUT(c.x, GET(c.y));
}
SOUND(rotg_r_is_modulus, "crotg zrotg", "a = 0 gives r = |b|, as from LAPACK 3.10, in extended precision") {
    long double complex a = GET(c.x), b = GET(c.y), phase = a == 0 ? 1 : a / cabsl(a);
    long double norm = hypotl(cabsl(a), cabsl(b));
    put(SINGLE ? 's' : 'd', c.cosine, b == 0 ? 1 : cabsl(a) / norm);
    PUT(c.sine, b == 0 ? 0 : phase * conjl(b) / norm), PUT(c.x, b == 0 ? a : phase * norm);
}
SOUND(scal_stores_zeros, "dscal cscal", "alpha = 0 stores zeros, as BLIS does") {
    if (c.alpha != 0 || c.incx <= 0) return run(c);
    FOR(i, c.n) PUT(X(i), 0);
}
SOUND(iamax_first_nan, "idamax icamax", "the first NaN wins, as in MKL") {
    run(c);
    if (c.incx > 0) for (int i = c.n; i--;) if (isnan(abs1(GET(X(i))))) RESULT = i + 1;
}
