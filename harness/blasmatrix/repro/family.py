"""Finds the bugs of one routine, in all its precisions: one search for each way of failing."""

from typing import NamedTuple

from blasmatrix.cases.calls import KERNELS
from blasmatrix.engine.faults import COSTLY, Sign
from blasmatrix.repro.laboratory import CUT_SHORT, Laboratory, Observation
from blasmatrix.repro.likeness import Bug, Explanation, bugs_of
from blasmatrix.repro.sighting import Sighting
from blasmatrix.repro.trigger import CHEAP_FAILURES, COSTLY_FAILURES, TriggerSearch
from blasmatrix.repro.variation import Variations
from blasmatrix.results.findings import kind_of
from blasmatrix.routines.routine import Routine
from blasmatrix.rules import Symptom

# A routine is broken as a whole if this share of so many plain calls gets no result.
_PLAIN_CALLS, _BROKEN = 12, 0.75
# So many crashes without a place are made again.
_PLACED_CRASHES = 6


class _Way(NamedTuple):
    """What one search's failures share: a kind of symptom, and a function less its precision."""

    kind: str
    function: str


class Family:
    """The experiments on one family. `explain` fills in `bugs`, each as its clauses.

    A family that `overruns` the heap is believed to crash only under the checks of the heap.
    One that `is_broken` gives hardly any call a result, which is one bug whatever its symptoms.
    """

    def __init__(
        self,
        sightings: list[Sighting],
        routines: list[Routine],
        laboratory: Laboratory,
        overruns: bool,
    ) -> None:
        self._sightings, self._routines, self._laboratory = sightings, routines, laboratory
        self.overruns, self.is_broken = overruns, False
        self._seen = [each for sighting in sightings for each in self._believed(sighting)]
        self._variations = Variations(laboratory.checker.target, [e.calls for e in self._seen])
        self.bugs: list[Bug] = []

    @property
    def functions(self) -> set[str]:
        """The functions in which it crashes, if that is all that it does."""
        examples = [sighting.example for sighting in self._sightings]
        if self.is_broken or not all(each.frame for each in examples):
            return set()
        frames = (sign.frame for each in self._seen for sign in each.signs)
        return {frame.function for frame in frames if frame}

    def explain(self) -> None:
        self._place_crashes()
        ways = self._ways_in(self._seen)
        self.is_broken = len(ways) > 1 and self._gives_no_results()
        if self.is_broken:
            self.bugs = [self._search(None, self._seen)]
            return
        explanations = self._search_each(ways, self._seen)
        # The experiments may have met the same bugs in other forms, as other seeds would.
        met = list(self._laboratory.observations)
        explanations += self._search_each([w for w in self._ways_in(met) if w not in ways], met)
        self.bugs = bugs_of(explanations)

    def _believed(self, sighting: Sighting) -> list[Observation]:
        example = sighting.example
        if not sighting.stands_alone:
            return []
        failing = [(example.call, example.sign)]
        for calls, sign in sighting.failing:
            # A worker's first crash has no place. If it is the only one, the example stands for it.
            unplaced = example.frame and not sign.frame and len(sighting.failing) == 1
            if not (sign.symptom is Symptom.CRASH and (self.overruns or unplaced)):
                failing.append((calls.without(KERNELS), sign))
        return [Observation(calls, frozenset([sign])) for calls, sign in failing]

    def _way(self, routine: Routine, sign: Sign) -> _Way:
        if not sign.frame or self.overruns:
            return _Way(kind_of(sign.symptom), "")
        function = sign.frame.function.replace(routine.name, "?")
        letter = routine.name.removeprefix("i")[0]
        return _Way(
            kind_of(sign.symptom), "?" + function[1:] if function[0] == letter else function
        )

    def _ways_in(self, observations: list[Observation]) -> list[_Way]:
        """Those that end a process come first, so that the other searches can avoid their calls."""
        ways = {self._way(each.calls.routine, sign) for each in observations for sign in each.signs}
        if self._laboratory.checker.backend.device != "host":  # A new process takes seconds there.
            ways = {way for way in ways if way.kind not in COSTLY}
        return sorted(ways, key=lambda way: (way.kind not in COSTLY, way))

    def _search_each(self, ways: list[_Way], observations: list[Observation]) -> list[Explanation]:
        laboratory, explanations = self._laboratory, []
        for done, way in enumerate(ways):
            kept_back = laboratory.effort * (1 - 1 / (len(ways) - done))
            laboratory.effort -= kept_back
            found = self._search(way, observations)
            laboratory.effort += kept_back
            if way.kind in COSTLY & CUT_SHORT:
                laboratory.deadly += [each.clause for each in found if each.is_firm]
            explanations += found
        return explanations

    def _place_crashes(self) -> None:
        """Make again the crashes that were seen before their function could be told."""
        if any(sign.frame for each in self._seen for sign in each.signs):
            unplaced = [
                each
                for each in self._seen
                if any(sign.symptom is Symptom.CRASH and not sign.frame for sign in each.signs)
            ]
            self._seen = [each for each in self._seen if each not in unplaced]
            for each in unplaced[:_PLACED_CRASHES]:
                self._seen += [o for o in self._laboratory.observe(each.calls) if o.signs]

    def _gives_no_results(self) -> bool:
        dying = [e.calls for e in self._seen if any(s.symptom in CUT_SHORT for s in e.signs)]
        if not dying or self._laboratory.checker.backend.device != "host":
            return False
        calls = self._variations.plain(dying[0].routine, dying[0].setup, _PLAIN_CALLS)
        calls = calls.take(self._laboratory.usable(calls))
        shown = self._laboratory.observe(calls, deaths=_PLAIN_CALLS)
        self._laboratory.observations += shown
        cut = (each for each in shown if any(sign.symptom in CUT_SHORT for sign in each.signs))
        return sum(len(each.calls) for each in cut) >= _BROKEN * _PLAIN_CALLS

    def _search(self, way: _Way | None, observations: list[Observation]) -> list[Explanation]:
        """Explain one way of failing, or all at once, starting from some observations."""

        def matches(routine: Routine, sign: Sign) -> bool:
            return way in (None, self._way(routine, sign))

        seen = [e for e in observations if any(matches(e.calls.routine, s) for s in e.signs)]
        # A call that changes the floating-point mode returns a value, and still costs a process.
        beside = {sign.symptom for each in self._seen for sign in each.signs} - CUT_SHORT
        is_cheap = way and way.kind not in CUT_SHORT and not beside & COSTLY
        quota = CHEAP_FAILURES if is_cheap else COSTLY_FAILURES
        search = TriggerSearch(
            self._laboratory, self._variations, self._routines, matches, seen, quota
        )
        search.run()
        sample, found = search.sample(), []
        for clause in search.clauses:
            failures, within = search.failures(clause), sample.within(clause)
            signs = {s for e in failures for s in e.signs if matches(e.calls.routine, s)}
            precision = within.failures / (within.failures + within.passes)
            found.append(Explanation(search, clause, failures, signs, precision))
        return found
