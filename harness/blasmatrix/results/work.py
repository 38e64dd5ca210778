"""The work that a run was asked to do, and whether one run's work covers another's.

The store, the report's cells and the baseline comparison all decide with `Work.lacks`.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePosixPath

from blasmatrix.results.model import A_BASELINE, TIERS, Run
from blasmatrix.results.names import split_routine
from blasmatrix.results.text import MAX_PROPERTY, listed, one_line
from blasmatrix.routines import ROUTINES, listed_patterns

# The ways in which one work can fall short of another.
ASPECTS = (
    "library",
    "cpu",
    "symbols",
    "tier",
    "routines",
    "without",
    "filter",
    "args",
    "seed",
    "shapes",
    "against",
)
# The properties that tell two builds of one library apart.
_BUILD = ("library_version", "checksum")


@dataclass(frozen=True)
class Work:
    """What is tested in one cell, and how much of it. docs/results.md lists the properties.

    `library` is the file under test, which in a gtest cell is the binary. It is `given` unless it
    is the backend's own. A matrix spells paths from its `directory`, and a run was started in its.
    It goes `without` some families of tests.
    An `unrecorded` aspect is one that the result does not state, and is not compared.
    """

    suite: str = ""
    library: str = ""
    given: bool = False
    version: str = ""
    directory: str = ""
    cpu: str = ""
    symbols: str = ""
    tier: str = ""
    routines: tuple[str, ...] = ("*",)
    without: tuple[str, ...] = ()
    filter: str = ""
    args: str = ""
    seed: str = ""
    shapes: tuple[str, ...] = ()
    against: str = ""
    unrecorded: tuple[str, ...] = ()

    @classmethod
    def of(cls, run: Run) -> "Work":
        return cls.stated(run.cell.suite, run.properties)

    @classmethod
    def stated(cls, suite: str, properties: dict[str, str]) -> "Work":
        """The work that a run's properties describe, spelt as all of its three files spell it."""

        def text(name: str) -> str:
            return one_line(properties.get(name, ""), MAX_PROPERTY)

        given = text("given_library") or text("given_binary")
        library = given or text("library")
        return cls(
            suite=suite,
            library=os.path.normpath(library) if library else "",
            given=bool(given),
            version=text("library_version"),
            directory=text("directory"),
            cpu=text("given_cpu"),
            symbols=text("symbols"),
            tier="" if suite else text("tier"),
            routines=tuple(listed_patterns(text("routines"))) or ("*",),
            without=tuple(text("without").replace(",", " ").split()),
            filter=text("filter"),
            args=text("args"),
            seed=text("seed"),
            shapes=tuple(text("shapes").replace(";", " ").split()),
            against=text("given_against") or (A_BASELINE if "threshold" in properties else ""),
            unrecorded=tuple(text("unrecorded").split(",")),
        )

    def selects(self, routine: str) -> bool:
        return selects(self.routines, routine, self.suite)

    @property
    def narrowing(self) -> list[str]:
        """How it is less than everything that its tier holds."""
        parts = []
        if "*" not in self.routines:
            parts.append(f"routines {listed(self.routines)}")
        if self.without:
            parts.append(f"without {listed(self.without)}")
        if self.filter:
            parts.append(f"filter {self.filter}")
        if self.shapes:
            parts.append(f"shapes {listed(self.shapes)}")
        return parts

    def lacks(self, wanted: "Work") -> dict[str, str]:
        """For each aspect in which this work does not cover `wanted`, a sentence that says how."""
        found = {}
        if not self._has_library_of(wanted):
            own = "the backend's own library"
            found["library"] = f"it tested {self.library or own}, not {wanted.library or own}"
        if self.cpu != wanted.cpu:
            native = "the machine's own CPU"
            found["cpu"] = f"it ran on {self.cpu or native}, not {wanted.cpu or native}"
        if self.symbols != wanted.symbols:
            usual = "the usual symbols"
            found["symbols"] = f"it tested {self.symbols or usual}, not {wanted.symbols or usual}"
        if _rank(self.tier) < _rank(wanted.tier):
            found["tier"] = f"its tier was {self.tier or 'not stated'}, not {wanted.tier}"
        if left_out := _not_selected(self.routines, wanted.routines, self.suite):
            found["routines"] = f"it left out {listed(left_out, 4)}"
        if families := [name for name in self.without if name not in wanted.without]:
            found["without"] = f"it ran without {listed(families)}"
        if self.filter not in ("", wanted.filter):
            found["filter"] = f"it was narrowed by {self.filter}"
        if self.args != wanted.args:
            found["args"] = f"its arguments were '{self.args}', not '{wanted.args}'"
        if wanted.seed not in ("", self.seed):
            found["seed"] = f"its seed was {self.seed}, not {wanted.seed}"
        if untimed := sorted(wanted._timed() - self._timed()):
            found["shapes"] = f"it did not time {listed(untimed, 4)}"
        if wanted.against and not self._is_path(self.against, wanted.against, wanted.directory):
            found["against"] = f"it was not compared with {wanted.against}"
        unknown = (*self.unrecorded, *wanted.unrecorded)
        return {aspect: how for aspect, how in found.items() if aspect not in unknown}

    def anywhere(self) -> "Work":
        """The same work, whatever folders its files lie in."""
        library, against = PurePosixPath(self.library).name, PurePosixPath(self.against).name
        return replace(self, library=library, against=against)

    def _has_library_of(self, wanted: "Work") -> bool:
        neither_given = not self.given and not wanted.given
        if not self.library or not wanted.library:
            return neither_given
        # The backend's own library may be installed in several environments.
        if neither_given and self.directory and self.version == wanted.version:
            return self.anywhere().library == wanted.anywhere().library
        return self._is_path(self.library, wanted.library, wanted.directory)

    def _is_path(self, path: str, spelt: str, start: str) -> bool:
        """Whether `path` is what a matrix in the folder `start` means, here or where this ran."""
        if path == spelt or spelt.startswith("/"):
            return os.path.normpath(path) == os.path.normpath(spelt)
        if not self.directory:
            return path.endswith("/" + re.sub(r"^(\.\./)+", "", spelt))
        there = PurePosixPath(self.directory)
        starts = (PurePosixPath(start), there, there / os.path.relpath(start or "."))
        return any(os.path.normpath(each / spelt) == os.path.normpath(path) for each in starts)

    def _timed(self) -> set[str]:
        """A benchmark of named routines times other sizes than the default set has of them."""
        if self.suite != "perf" or self.shapes:
            return set(self.shapes)
        return {"the default shapes"} if "*" in self.routines else set(self.routines)


def replaces(later: Run, earlier: Run, *, earlier_green: bool) -> bool:
    """Whether an attempt at a cell takes the place of an earlier one.

    It does if it covers the earlier work. A pass is also outlived once its library has changed or
    gone, and an attempt that never began holds nothing worth keeping.
    """
    if earlier.never_ran:
        return True
    done, wanted = Work.of(later), Work.of(earlier)
    if later.attempt > earlier.attempt:  # CI may repeat a job on another runner.
        done, wanted = done.anywhere(), wanted.anywhere()
    lacking = done.lacks(wanted)
    if not lacking:
        return True
    return earlier_green and "library" not in lacking and _library_changed(later, earlier)


def _library_changed(later: Run, earlier: Run) -> bool:
    pairs = [(later.commit, earlier.commit)]
    pairs += [(later.properties.get(name, ""), earlier.properties.get(name, "")) for name in _BUILD]
    differs = any(now and then and now != then for now, then in pairs)
    return differs or "unavailable" in later.properties


def selects(patterns: Iterable[str], routine: str, suite: str = "") -> bool:
    """Whether any of the shell patterns chooses the routine.

    GoogleTest suites are named for families, so there `gemm` and `?gemm` mean every precision,
    also one that has no letter of its own.
    """
    spellings = [routine]
    if suite == "gtest":
        family = split_routine(routine)[0]
        spellings += [family, f"?{family}"]
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in spellings)


@lru_cache(maxsize=256)
def _not_selected(done: tuple[str, ...], wanted: tuple[str, ...], suite: str) -> tuple[str, ...]:
    """The routines that `wanted` chooses and `done` does not."""
    if "*" in done:
        return ()
    names = []
    for pattern in wanted:
        if pattern not in done:
            names += [name for name in ROUTINES if selects([pattern], name, suite)] or [pattern]
    return tuple(name for name in dict.fromkeys(names) if not selects(done, name, suite))


def _rank(tier: str) -> int:
    return TIERS.index(tier) if tier in TIERS else -1
