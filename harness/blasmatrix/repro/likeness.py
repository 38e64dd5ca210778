"""Which clauses belong to one bug.

One bug needs several clauses where an option or the layout decides which argument it depends on,
and it may show several symptoms. Two bugs have little in common but what most calls have.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from blasmatrix.cases.calls import Layout
from blasmatrix.engine.faults import Sign
from blasmatrix.repro.conditions import Clause, Condition, Kind, holds, terms_of
from blasmatrix.repro.laboratory import Observation
from blasmatrix.repro.trigger import TriggerSearch
from blasmatrix.results.findings import connected, kind_of
from blasmatrix.routines.arguments import Flag
from blasmatrix.rules import Symptom

# The terms that only make a fault visible, or that name a route to the same code.
_CIRCUMSTANCES = ("routine", "interface", "layout", "place", "focus", "data", "at", "tie", "scale")
_MOSTLY = 0.9


@dataclass(eq=False)
class Explanation:
    """One clause of a search, the failures that it covers, and its share of failing calls."""

    search: TriggerSearch
    clause: Clause
    failures: list[Observation]
    signs: set[Sign]
    precision: float

    @property
    def routines(self) -> set[str]:
        return {each.calls.routine.name for each in self.failures}

    @property
    def symptoms(self) -> set[Symptom]:
        return {sign.symptom for sign in self.signs}

    @property
    def is_firm(self) -> bool:
        """Whether fresh calls bear it out. If not, it may only say where failure is likely."""
        return bool(self.search.checked[self.clause]) and self.precision >= _MOSTLY

    @property
    def kinds(self) -> Mapping[str, Kind]:
        return terms_of(self.failures[0].calls.routine)

    @property
    def marks(self) -> set[object]:
        """What sets its calls apart from most, whichever of some like arguments that is in."""
        kinds = self.kinds
        telling = (each for each in self.clause if _is_telling(each, kinds[each.term]))
        return {_without_name(each, kinds[each.term]) for each in telling}

    @property
    def options(self) -> set[Condition]:
        flags = [flag.name for flag in self.failures[0].calls.routine.of_kind(Flag)]
        return {each for each in self.clause if each.term in flags}

    @property
    def invalid(self) -> set[str]:
        """The arguments that are invalid in any of its calls."""
        return {name for each in self.failures for name in each.calls.setup.invalid}

    def value_of(self, term: str) -> set[object]:
        return {value for each in self.failures for value in set(each.table[term].tolist())}

    def share_within(self, other: "Explanation") -> float:
        """How many of its failing calls meet the other's conditions on arguments."""
        clause = tuple(each for each in other.clause if each.term not in ("place", "focus"))
        held = sum(int(holds(clause, each.table).sum()) for each in self.failures)
        return held / sum(len(each.calls) for each in self.failures)


# The clauses of one bug.
Bug = list[Explanation]


def bugs_of(explanations: Sequence[Explanation]) -> list[Bug]:
    bugs = connected(explanations, _are_one_bug)
    # Row-major calls mostly lead to the same code, so such a bug has a column-major twin.
    for bug in [each for each in bugs if _layouts(each) == {Layout.ROW}]:
        twins = [
            other
            for other in bugs
            if _layouts(other) == {Layout.COLUMN} and kinds_of(*other) & kinds_of(*bug)
        ]
        if twins:
            marks = {mark for each in bug for mark in each.marks}
            max(twins, key=lambda twin: max(len(marks & each.marks) for each in twin)).extend(bug)
            bugs.remove(bug)
    return bugs


def _layouts(bug: Bug) -> set[object]:
    return {layout for each in bug for layout in each.value_of("layout")}


def _are_one_bug(first: Explanation, second: Explanation) -> bool:
    if _crash_together(first, second) or first.invalid & second.invalid:
        return True
    if first.search is second.search or kinds_of(first) == kinds_of(second):
        return _are_alternatives(first, second)
    shares = first.share_within(second), second.share_within(first)
    if min(shares) >= _MOSTLY:
        return True
    # An access outside an operand also shows as a wrong value, if it is not stopped by a page.
    pairs = (first, second, shares[0]), (second, first, shares[1])
    return any(
        _is_bad_access(one) and share >= _MOSTLY and one.marks >= other.marks
        for one, other, share in pairs
    ) or bool(first.marks and first.marks == second.marks)


def kinds_of(*explanations: Explanation) -> set[str]:
    return {kind_of(symptom) for each in explanations for symptom in each.symptoms}


def _crash_together(first: Explanation, second: Explanation) -> bool:
    """Whether they die at one source line, or at one instruction where that is all there is."""
    spots = [
        {sign.frame.source or sign.frame.address for sign in each.signs if sign.frame}
        for each in (first, second)
    ]
    return bool(spots[0] & spots[1])


def _is_bad_access(explanation: Explanation) -> bool:
    guarded = "packed" not in explanation.value_of("place")
    return guarded or bool(explanation.symptoms & {Symptom.STRAY_WRITE, Symptom.INPUT_CHANGED})


def _are_alternatives(first: Explanation, second: Explanation) -> bool:
    """Whether two clauses for one symptom are two ways into one fault."""
    one, other = first.marks, second.marks
    is_part = max(first.share_within(second), second.share_within(first)) == 1
    if is_part and first.search is second.search and not _is_bad_access(first):
        return True
    if not (first.is_firm or second.is_firm):
        return True
    if first.is_firm != second.is_firm and (one & other or not (one and other)):
        return True
    if one or other:
        return 2 * len(one & other) >= len(one | other)
    # Conditions on options that can hold at once lead through different code.
    overlap = first.options and second.options and first.share_within(second)
    return bool(first.symptoms & second.symptoms) and not (
        overlap and first.options != second.options
    )


def _is_telling(condition: Condition, kind: Kind) -> bool:
    if condition.term in _CIRCUMSTANCES:
        return False
    if kind is Kind.CHOICE:
        return condition.term in ("invalid", "handle")
    if kind in (Kind.SCALAR, Kind.PART):
        return not condition.negated
    if kind is Kind.INCREMENT:
        return condition.among != (1,) or condition.negated
    if kind is Kind.SIZE and condition.is_bound:
        return condition.low is None or condition.low > 2
    return True


def _without_name(condition: Condition, kind: Kind) -> object:
    exchangeable = (Kind.SIZE, Kind.INCREMENT, Kind.LEADING, Kind.OFFSET, Kind.EXPONENT)
    name = kind if kind in exchangeable else condition.term.partition("(")[0]
    if kind is Kind.DIFFERENCE:
        return kind
    # A bound on a large size is only known roughly.
    low, high = (end and (abs(end) + 1).bit_length() for end in (condition.low, condition.high))
    return name, condition.among, low, high, condition.modulus, condition.negated
