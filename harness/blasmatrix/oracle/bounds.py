"""Which calls must be exact, and how far the others may be off. docs/oracle.md derives both."""

import numpy as np

from blasmatrix.cases import special
from blasmatrix.cases.arena import limits_of
from blasmatrix.cases.calls import Calls, Column, Data, HandleSetting
from blasmatrix.cases.data import (
    PEAK,
    PERIOD,
    POOL,
    amplitude,
    has_exact_reciprocal,
    terms_per_period,
)
from blasmatrix.routines.arguments import Array, Scalar

# A long sum of random terms is off by at most u(SPREAD·Σ|terms| + DRIFT·√k·|sum|). Each constant
# is more than ten standard deviations of the worst order of summation.
SPREAD, DRIFT = 16, 4


def terms(calls: Calls) -> Column:
    """The length of each call's sums."""
    routine = calls.routine
    length = calls.size(routine.inner)
    if routine.banded:
        width = 2 * calls.get("k") + calls.get("kl") + calls.get("ku") + 1
        length = np.minimum(length, width)
    if calls.setup.data is Data.PERIODIC:
        length = np.minimum(length, -(-length // PERIOD) * terms_per_period(calls))
    return length * routine.products


def is_exact(calls: Calls) -> Column:
    """Whether every order of summation gives the same bits."""
    routine, data = calls.routine, calls.setup.data
    integers = all(array.element.is_integer for array in routine.data)
    if data.is_special:
        return np.ones(len(calls), bool)
    if routine.inexact or (data is Data.RANDOM and routine.products and not integers):
        return np.zeros(len(calls), bool)
    if routine.finds_index or not routine.products:
        return np.ones(len(calls), bool)
    growth = np.ones(len(calls))
    for scalar in routine.of_kind(Scalar):
        value = calls[scalar.name]
        size, twice = abs(value.real) + abs(value.imag), 2 * value
        halves = np.where(np.rint(twice) == twice, 2 * size, np.inf)
        growth = np.maximum(growth, np.where(np.rint(value) == value, size, halves))
        if scalar.use == "addend" and data.is_extreme:
            growth = np.where(value == 0, growth, np.inf)  # It is not scaled with the data.
    if routine.solves and "alpha" in calls.columns:
        growth = np.where(has_exact_reciprocal(calls["alpha"]), growth, np.inf)
    if data is Data.WIDE:
        return np.asarray(growth == 1)
    shift = 3 if any(scalar.use == "shift" for scalar in routine.of_kind(Scalar)) else 0
    largest = 256 if data is Data.RANDOM else amplitude(calls) + shift
    product = largest**routine.degree * (4 if routine.element.is_complex else 1)
    peaks = 2 * PEAK if data is Data.PEAK else 0
    worst = ((terms(calls) + 1) * product + peaks) * growth
    return np.asarray(2 * worst < 2.0 ** (routine.digits if integers else min(routine.digits, 24)))


def quotient_rounds(calls: Calls) -> Column:
    """Whether a sound library may form an inexact quotient, though the data are exact.

    ATLAS computes alpha·(AB + (beta/alpha)·C), and GSL divides a complex pivot by its modulus.
    """
    routine = calls.routine
    if calls.setup.data.is_special:
        return special.reciprocal_rounds(calls)
    if routine.solves:
        return np.asarray((calls["diag"] == "N") & routine.element.is_complex)
    if "beta" not in routine.by_name or routine.element.is_integer:
        return np.zeros(len(calls), bool)
    alpha, beta = calls["alpha"], calls["beta"]
    return np.asarray(~has_exact_reciprocal(alpha) & (beta != 0) & (beta != alpha))


def quotient_bound(calls: Calls, magnitude: Column) -> Column:
    """The error that such a quotient leaves in a sum that is otherwise exact.

    It is rounded as it is formed and applied, and then only when the sum passes a power of two.
    """
    routine = calls.routine
    return np.asarray(
        8 * 2.0**-routine.digits * (3 if routine.element.is_complex else 1) * magnitude
    )


def bound(calls: Calls, output: Array, expected: Column, magnitude: Column) -> Column:
    """The largest error that rounding explains. `magnitude` is the maths on absolute values."""
    routine = calls.routine
    length = terms(calls)[:, None, None]
    digits = routine.sums_in.digits if routine.sums_in else routine.digits
    # The oracle works in double precision, so there its own error is as large as the library's.
    unit = 2.0**-digits * (2 if digits == 53 else 1)
    unit *= (3 if routine.element.is_complex else 1) * (4 if routine.solves else 1)
    worst = (length + 4) * magnitude
    if calls.setup.handle is HandleSetting.TF32 and digits == 24:
        # Each of two factors may be cut off after ten bits of its fraction.
        worst = 2 * worst + 2 * 2.0 ** (digits - 10) * magnitude
    elif min(array.element.digits for array in routine.data) < 24:
        worst = 2 * worst  # Matrix units truncate where they add, so errors do not cancel.
    elif calls.setup.data is Data.RANDOM:
        likely = SPREAD * magnitude + DRIFT * np.sqrt(length) * abs(expected)
        worst = np.minimum(worst, likely * np.sqrt(np.maximum(length / POOL, 1)))
    if output.element.is_integer:
        return np.asarray(unit * worst + 1)
    last = 2.0 ** (1 - output.element.digits) * abs(expected) if routine.sums_in else 0
    limits = limits_of(output.element)
    return np.asarray(unit * worst + last + float(limits.smallest_subnormal))
