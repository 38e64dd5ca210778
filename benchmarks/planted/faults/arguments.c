/* Invalid arguments accepted or misreported, and valid ones refused. */
#include "planted.h"

ANY_CALL_FAULT(dgemv_accepts_zero_incx, "dgemv", "incx = 0 returns without an error") {
    if (c.incx != 0) run(c);
}
ANY_CALL_FAULT(sgemm_checks_ldb_by_k, "sgemm", "ldb of a transposed B is checked against the smaller of n and k") {
    if (c.tb == 'N' || c.ldb >= c.n || c.ldb < MAX(1, c.k)) run(c);
}
ANY_CALL_FAULT(zherk_accepts_transpose, "zherk", "trans = T is taken for C") {
    if (c.ta == 'T') c.ta = 'C';
    run(c);
}
ANY_CALL_FAULT(ctbsv_short_lda, "ctbsv", "lda = k returns without an error") {
    if (c.lda != c.k || c.k < 1) run(c);
}
ANY_CALL_FAULT(dsymm_returns_first, "dsymm", "the quick return for alpha = 0 and beta = 1 precedes the checks") {
    if (c.alpha != 0 || c.beta != 1) run(c);
}
ANY_CALL_FAULT(sger_returns_first, "sger", "the quick return for an empty size precedes the checks") {
    if (c.m != 0 && c.n != 0) run(c);
}
ANY_CALL_FAULT(dtrsm_misnumbers_ldb, "dtrsm", "a short ldb is reported as argument 10") {
    if (c.m >= 0 && c.n >= 0 && c.lda >= ORDER && c.ldb < c.m) refuse(c, 10);
    else run(c);
}
ANY_CALL_FAULT(cgemm_reports_last, "cgemm", "of a negative m and a negative k, the later is reported") {
    if (c.m < 0 && c.k < 0) refuse(c, 5);
    else run(c);
}
ANY_CALL_FAULT(zgemv_scales_first, "zgemv", "y is scaled by beta before lda is checked") {
    if (c.lda < c.m && c.n > 0) FOR(i, c.y_length) SCALE(Y(i), c.beta);
    run(c);
}
FAULT(dsyrk_refuses_conjugate, "dsyrk", "trans = C is refused") {
    if (c.ta == 'C') refuse(c, 2);
    else run(c);
}
FAULT(strmm_refuses_lda, "strmm", "on the right, lda is checked against m too") {
    if (c.lda < c.m) refuse(c, 9);
    else run(c);
}
FAULT(zgbmv_refuses_wide_band, "zgbmv", "kl of m or more is refused") {
    if (c.m > 0 && c.kl >= c.m) refuse(c, 4);
    else run(c);
}
FAULT(ssyr2k_refuses_lower_case, "ssyr2k", "flags in lower case are refused") {
    if (c.lower_case) refuse(c, 1);
    else run(c);
}
