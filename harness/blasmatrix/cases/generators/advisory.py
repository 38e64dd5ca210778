"""Questions that BLAS leaves open. A library's answers are recorded and compared."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, nan

import numpy as np

from blasmatrix.cases import ids
from blasmatrix.cases.calls import Calls, Setup
from blasmatrix.routines import select
from blasmatrix.routines.arguments import Array, Flag, Scalar
from blasmatrix.routines.routine import Routine
from blasmatrix.rules import Rule


@dataclass(frozen=True)
class Question:
    """One call that asks what an advisory `rule` leaves open.

    `values` holds arguments, and operands as tuples. Whatever it leaves out is 1.
    """

    rule: Rule
    routines: str
    text: str
    values: dict[str, object]

    def call(self, routine: Routine, setup: Setup) -> Calls:
        columns: dict[str, object] = {}
        for name in ids.required(routine):
            argument = routine.by_name.get(name)
            if isinstance(argument, Flag):
                columns[name] = self.values.get(name, argument.letters[0])
            else:
                number = np.asarray(self.values.get(name, 1)).flat[0]
                columns[name] = number * 1.0 if isinstance(argument, Scalar | Array) else number
        columns["salt"] = 0
        return Calls(routine, setup, {name: np.array([value]) for name, value in columns.items()})

    def operands(self, routine: Routine) -> Iterator[tuple[str, np.ndarray]]:
        for array in routine.arrays:
            if array.role != "out":
                yield array.name, np.array(self.values.get(array.name, 1)).reshape(1, -1, 1)


def _ask(rule: Rule, routines: str, text: str, **values: object) -> Question:
    return Question(rule, routines, text, values)


_IDLE_DIAGONAL, _LARGE, _LEAST = (1 + 7j,), (1e200 + 1e200j,), (5e-324,)
QUESTIONS = [
    _ask(Rule.SCAL_SPECIAL, "?scal", "alpha = 0, x = (NaN, Inf, 1)", n=3, alpha=0, x=(nan, inf, 1)),
    _ask(Rule.SCAL_SPECIAL, "sscal,dscal", "alpha = NaN, x = (1, 2)", n=2, alpha=nan, x=(1, 2)),
    _ask(
        Rule.LONE_NEGATIVE_INCREMENT,
        "dscal",
        "alpha = 2, x = (3, 4), incx = -1",
        n=2,
        alpha=2,
        x=(3, 4),
        incx=-1,
    ),
    _ask(
        Rule.ZERO_INCREMENT,
        "dscal",
        "alpha = 2, n = 2, x = 3, incx = 0",
        n=2,
        alpha=2,
        x=(3, 3),
        incx=0,
    ),
    _ask(
        Rule.LONE_NEGATIVE_INCREMENT,
        "dasum,dnrm2,idamax",
        "x = (3, 4), incx = -1",
        n=2,
        x=(3, 4),
        incx=-1,
    ),
    _ask(Rule.ZERO_INCREMENT, "dasum,dnrm2,idamax", "n = 4, x = 3, incx = 0", n=4, x=(3,), incx=0),
    _ask(Rule.REDUCTION_SPECIAL, "snrm2,dnrm2", "x = (Inf, Inf)", n=2, x=(inf, inf)),
    _ask(Rule.REDUCTION_SPECIAL, "idamax,damax", "x = (1, NaN, 3)", n=3, x=(1, nan, 3)),
    _ask(Rule.ZERO_INCREMENT, "?axpy", "n = 8, x = 1, y = 0, incx = 0", n=8, y=(0,), incx=0),
    _ask(Rule.ZERO_INCREMENT, "?axpy", "n = 8, x = 1, y = 0, incy = 0", n=8, y=(0,), incy=0),
    _ask(Rule.ZERO_INCREMENT, "dcopy,ddot", "n = 8, x = 3, incx = 0", n=8, x=(3,), incx=0),
    _ask(Rule.SAFE_DIVISION, "ztrsv", "(1e200 + 1e200i) / (1e200 + 1e200i)", a=_LARGE, x=_LARGE),
    _ask(Rule.SAFE_DIVISION, "dtrsv,dtrsm", "5e-324 / 5e-324", a=_LEAST, x=_LEAST, b=_LEAST),
    _ask(Rule.AXPBY_ZERO_BETA, "daxpby", "beta = 0, y = NaN", beta=0, y=(nan,)),
    _ask(Rule.AXPBY_ZERO_BETA, "dgeadd", "beta = 0, C = NaN", beta=0, c=(nan,)),
    _ask(Rule.SKIPPED_ZEROS, "dger", "x = NaN, y = 0", x=(nan,), y=(0,)),
    _ask(Rule.SKIPPED_ZEROS, "dtrsv", "0 / 0", a=(0,), x=(0,)),
    _ask(Rule.OTHER_ZERO_ALPHA, "dgbmv", "alpha = 0, A = NaN", alpha=0, a=(nan,), kl=0, ku=0),
    _ask(
        Rule.OTHER_ZERO_ALPHA,
        "dsymv,zhemv,dsymm,zhemm,zherk,dsyr2k",
        "alpha = 0, A = NaN",
        alpha=0,
        a=(nan,),
    ),
    _ask(Rule.OTHER_ZERO_ALPHA, "dger,dsyr,zher", "alpha = 0, x = NaN", alpha=0, x=(nan,)),
    _ask(Rule.IDLE_DIAGONAL, "zherk", "beta = 2, C = 1 + NaN i", beta=2, c=(complex(1, nan),)),
    _ask(Rule.IDLE_DIAGONAL, "zherk", "alpha = 0, C = 1 + 7i", alpha=0, c=_IDLE_DIAGONAL),
    _ask(Rule.IDLE_DIAGONAL, "zher", "alpha = 0, A = 1 + 7i", alpha=0, a=_IDLE_DIAGONAL),
    _ask(Rule.ROTG_ZERO, "zrotg", "a = 0, b = 0", a=(0,), b=(0,)),
    _ask(Rule.ROTG_ZERO, "zrotg", "a = 0, b = 2i", a=(0,), b=(2j,)),
    _ask(Rule.EMPTY_LD, "dgemm", "m = 0, lda = ldc = 0", m=0, lda=0, ldc=0),
]
BY_ROUTINE: dict[str, list[Question]] = {}
for _each in QUESTIONS:
    for _routine in select(_each.routines):
        BY_ROUTINE.setdefault(_routine.name, []).append(_each)
