"""Questions that BLAS leaves open. A library's answers are recorded and compared, never judged."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, nan

import numpy as np

from blasmatrix.cases.calls import Calls, Setup
from blasmatrix.routines import select
from blasmatrix.routines.arguments import Array, Flag, Scalar
from blasmatrix.routines.routine import Routine


@dataclass(frozen=True)
class Probe:
    """`values` holds arguments, and operands as tuples. Whatever it leaves out is 1."""

    routines: str
    question: str
    values: dict[str, object]

    def call(self, routine: Routine, setup: Setup) -> Calls:
        columns: dict[str, object] = {"salt": 0}
        for argument in routine.arguments:
            if isinstance(argument, Flag):
                columns[argument.name] = self.values.get(argument.name, argument.letters[0])
            elif not isinstance(argument, Array) or (
                routine.maths is None and argument.role != "out"
            ):
                number = np.asarray(self.values.get(argument.name, 1)).flat[0]
                columns[argument.name] = number * (
                    1.0 if isinstance(argument, Scalar | Array) else 1
                )
        return Calls(routine, setup, {name: np.array([value]) for name, value in columns.items()})

    def operands(self, routine: Routine) -> Iterator[tuple[str, np.ndarray]]:
        for array in routine.arrays:
            if array.role != "out":
                yield array.name, np.array(self.values.get(array.name, 1)).reshape(1, -1, 1)


def _probe(routines: str, question: str, **values: object) -> Probe:
    return Probe(routines, question, values)


_IDLE_DIAGONAL, _LARGE = (1 + 7j,), (1e200 + 1e200j,)
PROBES = [
    _probe("?scal", "alpha = 0, x = (NaN, Inf, 1)", n=3, alpha=0, x=(nan, inf, 1)),
    _probe("sscal,dscal", "alpha = NaN, x = (1, 2)", n=2, alpha=nan, x=(1, 2)),
    _probe("dscal", "alpha = 2, x = (3, 4), incx = -1", n=2, alpha=2, x=(3, 4), incx=-1),
    _probe("dscal", "alpha = 2, n = 2, x = 3, incx = 0", n=2, alpha=2, x=(3, 3), incx=0),
    _probe("dasum,dnrm2,idamax", "x = (3, 4), incx = -1", n=2, x=(3, 4), incx=-1),
    _probe("dasum,dnrm2,idamax", "n = 4, x = 3, incx = 0", n=4, x=(3,), incx=0),
    _probe("snrm2,dnrm2", "x = (Inf, Inf)", n=2, x=(inf, inf)),
    _probe("idamax", "x = (1, NaN, 3)", n=3, x=(1, nan, 3)),
    _probe("?axpy", "n = 8, x = 1, y = 0, incx = 0", n=8, y=(0,), incx=0),
    _probe("?axpy", "n = 8, x = 1, y = 0, incy = 0", n=8, y=(0,), incy=0),
    _probe("dcopy,ddot", "n = 8, x = 3, incx = 0", n=8, x=(3,), incx=0),
    _probe("ztrsv", "(1e200 + 1e200i) / (1e200 + 1e200i)", a=_LARGE, x=_LARGE),
    _probe("daxpby", "beta = 0, y = NaN", beta=0, y=(nan,)),
    _probe("dger", "x = NaN, y = 0", x=(nan,), y=(0,)),
    _probe("dtrsv", "0 / 0", a=(0,), x=(0,)),
    _probe("dgbmv", "alpha = 0, A = NaN", alpha=0, a=(nan,), kl=0, ku=0),
    _probe("dsymv,zhemv,dsymm,zhemm,zherk,dsyr2k", "alpha = 0, A = NaN", alpha=0, a=(nan,)),
    _probe("dger,dsyr,zher", "alpha = 0, x = NaN", alpha=0, x=(nan,)),
    _probe("zherk", "beta = 2, C = 1 + NaN i", beta=2, c=(complex(1, nan),)),
    _probe("zherk", "alpha = 0, C = 1 + 7i", alpha=0, c=_IDLE_DIAGONAL),
    _probe("zher", "alpha = 0, A = 1 + 7i", alpha=0, a=_IDLE_DIAGONAL),
    _probe("zrotg", "a = 0, b = 0", a=(0,), b=(0,)),
    _probe("zrotg", "a = 0, b = 2i", a=(0,), b=(2j,)),
    _probe("dgemm", "m = 0, lda = ldc = 0", m=0, lda=0, ldc=0),
]
BY_ROUTINE: dict[str, list[Probe]] = {}
for _each in PROBES:
    for _routine in select(_each.routines):
        BY_ROUTINE.setdefault(_routine.name, []).append(_each)
