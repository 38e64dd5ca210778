"""Backends side by side: the routines each has and fails, and what it does where BLAS is silent."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from blasmatrix.report.grid import label_of
from blasmatrix.results.cell_results import CellResults
from blasmatrix.results.names import split_routine
from blasmatrix.results.parsed import DEVIATES, FAILING, PASSING
from blasmatrix.results.text import listed

_PRECISION_ORDER = ("s", "d", "c", "sc", "cs", "z", "dz", "zd")


@dataclass
class RoutineResults:
    """One routine's tests on one backend, over all its queue modes and APIs."""

    name: str
    precision: str
    states: Counter[int] = field(default_factory=Counter)

    @property
    def failed(self) -> int:
        return sum(self.states[state] for state in FAILING)

    @property
    def ran(self) -> int:
        return self.failed + sum(self.states[state] for state in PASSING)

    @property
    def state(self) -> str:
        if self.failed:
            return "failed"
        return "known" if self.states[DEVIATES] else "passed" if self.ran else "absent"


@dataclass
class Vendors:
    """The two tables that set backends side by side."""

    backends: list[str]
    # Family -> backend -> its routines.
    routines: dict[str, dict[str, list[RoutineResults]]]
    # Question -> backend -> answers, those on which backends differ first.
    behaviour: dict[str, dict[str, list[str]]]

    def failed(self, family: str) -> int:
        return sum(each.failed for routines in self.routines[family].values() for each in routines)

    def differ(self, question: str) -> bool:
        return len(set(map(tuple, self.behaviour[question].values()))) > 1


def column_of(result: CellResults) -> str:
    mark = " (imported)" if result.imported and result.cell.api else ""
    return label_of(result.cell) + mark


def compare_vendors(results: list[CellResults]) -> Vendors:
    found: dict[tuple[str, str], RoutineResults] = {}
    answers: defaultdict[tuple[str, str], dict[str, set[str]]] = defaultdict(dict)
    for result in results:
        if result.cell.suite == "perf":
            continue
        backend = column_of(result)
        for ((name, _), state), tests in result.tally.items():
            if name:
                if (name, backend) not in found:
                    found[name, backend] = RoutineResults(name, split_routine(name)[1] or name)
                found[name, backend].states[state] += tests
        for (routine, question), answer in result.behaviour.items():
            # saxpy and daxpy share their questions.
            asked = ": ".join(filter(None, (split_routine(routine)[0], question)))
            answers[asked, backend].setdefault(answer, set()).add(routine)
    vendors = Vendors(sorted({backend for _, backend in (*found, *answers)}), {}, {})
    for name, backend in sorted(found, key=lambda key: _order(key[0])):
        family = vendors.routines.setdefault(split_routine(name)[0], {})
        family.setdefault(backend, []).append(found[name, backend])
    for (question, backend), given in sorted(answers.items()):
        vendors.behaviour.setdefault(question, {})[backend] = [
            answer if len(given) == 1 else f"{answer} ({listed(sorted(names), 3)})"
            for answer, names in sorted(given.items(), key=lambda item: -len(item[1]))
        ]
    vendors.behaviour = dict(
        sorted(vendors.behaviour.items(), key=lambda q: not vendors.differ(q[0]))
    )
    return vendors


def _order(routine: str) -> tuple[str, int, str]:
    family, precision = split_routine(routine)
    return family, (*_PRECISION_ORDER, precision).index(precision), precision
