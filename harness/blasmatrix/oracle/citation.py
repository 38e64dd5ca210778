"""Which rule a failing call breaks."""

from blasmatrix.cases.calls import Calls, Context, Data
from blasmatrix.routines.checks import Rotation
from blasmatrix.rules import Rule, Symptom

_BY_SYMPTOM = {
    Symptom.NAN_LOST: Rule.NAN_PROPAGATES,
    Symptom.STRAY_WRITE: Rule.WRITES,
    Symptom.HANG: Rule.RETURNS,
    Symptom.EXIT: Rule.RETURNS,
    Symptom.SANITIZER: Rule.SANITIZER,
    Symptom.REFUSED: Rule.VALID_ACCEPTED,
    Symptom.UNIMPLEMENTED: Rule.VALID_ACCEPTED,
    Symptom.ACCEPTED: Rule.INVALID_REPORTED,
    Symptom.MISNUMBERED: Rule.INVALID_NUMBERED,
    Symptom.MODE_CHANGED: Rule.FLOAT_STATE,
    Symptom.REGISTER_CHANGED: Rule.CALLING_CONVENTION,
}


def broken_rule(call: Calls, symptom: Symptom) -> Rule:
    """The most particular rule that fits. In a shrunk call, whatever is not plain matters."""
    routine, setup = call.routine, call.setup
    empty = any(call[name][0] <= 0 for name in routine.dimensions)
    if symptom in _BY_SYMPTOM:
        return _BY_SYMPTOM[symptom]
    if setup.invalid:
        return Rule.INVALID_REPORTED
    if setup.context is Context.DIRTY:
        return Rule.CALLING_CONVENTION
    if symptom is Symptom.CRASH:
        return Rule.READS if setup.guarded else Rule.RETURNS
    if symptom is Symptom.INPUT_CHANGED:
        return Rule.EMPTY if empty else Rule.WRITES
    if isinstance(routine.check, Rotation):
        return Rule.ROTMG if routine.check.modified else Rule.ROTG
    if setup.data.is_special:
        return Rule.SPECIAL_VALUES
    if setup.data.is_extreme or setup.data is Data.MIXED:
        return Rule.RANGE
    if symptom is Symptom.NOT_FINITE:
        if routine.unread_at_zero_alpha and call["alpha"][0] == 0:
            return Rule.ZERO_ALPHA
        return Rule.ZERO_BETA if call.get("beta", 1)[0] == 0 else Rule.UNREAD
    if empty:
        return Rule.EMPTY
    if any(call[array.stride][0] < 0 for array in routine.arrays if array.stride):
        return Rule.NEGATIVE_INCREMENT
    if routine.finds_index:
        return Rule.INDEX
    widens = routine.sums_in or routine.digits > routine.element.digits
    if symptom is Symptom.IMPRECISE and widens:
        return Rule.DOUBLE_SUMS
    return Rule.RESULT
