"""The cells, gathered into GitHub jobs that each install and build once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from blasmatrix.ci.planned import PlannedCell
from blasmatrix.shell import shell_line

INSTALL_MINUTES = 30
MAX_MINUTES = 5 * 24 * 60  # GitHub's limit on a self-hosted runner.


@dataclass(frozen=True)
class Job:
    """The cells that one runner takes in turn. The first one names the job and its artifact."""

    cells: list[PlannedCell]

    @property
    def required(self) -> bool:
        return any(planned.required for planned in self.cells)

    @property
    def labels(self) -> frozenset[str]:
        return _labels(self.cells[0])

    def strategy(self, options: Sequence[str]) -> dict[str, Any]:
        """Its entry of `strategy.matrix`. `options` are those of `blasmatrix job`."""
        first, *others = self.cells
        name = first.cell.name
        more = f" and {len(others)} more" if others else ""
        where = ", ".join(label for label in first.runner if label != "self-hosted")
        extras = dict.fromkeys(extra for planned in self.cells for extra in planned.extras)
        return {
            "name": name,
            "title": f"{name}{more} on {where or 'self-hosted'}",
            "runner": first.runner,
            "required": self.required,
            "timeout_minutes": self._minutes(),
            "extras": ",".join(extras),
            "setup": self._setup(),
            "command": shell_line(["job", name, *options]),
        }

    def _minutes(self) -> int:
        """Enough for every cell to reach its own limit, as may its build and its base's."""
        builds = {each.build_key: each.timeout_minutes for each in self.cells if each.build}
        cells = sum(planned.timeout_minutes for planned in self.cells)
        return min(INSTALL_MINUTES + cells + 2 * sum(builds.values()), MAX_MINUTES)

    def _setup(self) -> str:
        """A script that runs each `setup` once, with the variables on which its cells agree."""
        agreed: dict[str, set[tuple[str, str]]] = {}
        for planned in self.cells:
            if planned.setup:
                variables = set(planned.env.items())
                agreed[planned.setup] = agreed.get(planned.setup, variables) & variables
        lines = []
        for setup, variables in agreed.items():
            words = ["env", *map("=".join, sorted(variables)), "bash", "-ec", setup]
            lines.append(f"{shell_line(words)} || status=$?")
        return "\n".join(["status=0", *lines, "exit $status"]) if lines else ""


def jobs_of(cells: Iterable[PlannedCell]) -> list[Job]:
    """One job for each runner, toolchain, `job` option and shard's number."""
    groups: dict[object, list[PlannedCell]] = {}
    for planned in cells:
        key = _labels(planned), planned.toolchain, planned.job, planned.cell.shard[0]
        groups.setdefault(key, []).append(planned)
    return [Job(group) for group in groups.values()]


def _labels(planned: PlannedCell) -> frozenset[str]:
    """GitHub heeds neither the order of a runner's labels nor their case."""
    return frozenset(label.lower() for label in planned.runner)
