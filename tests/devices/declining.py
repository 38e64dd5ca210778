"""A backend with oneMath's routes and expectations, for a library of plain C with only dscal."""

from dataclasses import replace

from blasmatrix.backends._sycl import shim
from blasmatrix.backends.base import Backend, KnownDeviations
from blasmatrix.backends.onemath import OneMath
from blasmatrix.rules import UNIMPLEMENTED

SOURCE = """
static int scale(int buffer, int row, long n, double alpha, double *x, long incx) {
    if (DECLINED) return 1;
    for (long i = 0; i < n && incx > 0; i++) x[i * incx] *= alpha;
    return 0;
}
int blasmatrix_usm_dscal(char layout, long n, double alpha, double *x, long incx) {
    return scale(0, layout == 0, n, alpha, x, incx);
}
int blasmatrix_buffer_dscal(char layout, long n, double alpha, double *x, long size, long incx) {
    if (size < 1 || (n > 0 && (n - 1) * incx >= size)) return 2;
    return scale(1, layout == 0, n, alpha, x, incx);
}
"""


class Declining(Backend):
    conventions = OneMath.conventions
    separate_routes = declines = True

    def spell(self, routine, interface):
        spelled = shim.prototype(routine, interface)
        return spelled if isinstance(spelled, str) else replace(spelled, params=spelled.params[1:])

    def supports(self, calls):
        return not calls.setup.guarded

    def describe_status(self, status):
        return f"{UNIMPLEMENTED}not today" if status == 1 else "the buffer is too short"

    def known_deviations(self):
        return [KnownDeviations(OneMath.expectations(self), self.properties)]
