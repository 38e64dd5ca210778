"""The one object that opens a library and checks calls: for the suites, `repro` and `bench`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from blasmatrix import linux
from blasmatrix.cases.blocks import blocks
from blasmatrix.cases.calls import KERNELS, Calls, Column, Data
from blasmatrix.dispatch.prototype import Prototype
from blasmatrix.engine import contexts, marshal
from blasmatrix.engine.block_run import AfterAccident, BlockRun
from blasmatrix.engine.crash_frames import CrashLocator
from blasmatrix.engine.marshal import PreparedBlock, TiledBlock
from blasmatrix.engine.process import Died, DriverProcess
from blasmatrix.engine.sharing import Prepare, Unshared
from blasmatrix.engine.target import Target
from blasmatrix.messages import ListLaunches
from blasmatrix.oracle.evidence import Evidence
from blasmatrix.oracle.expectations import covered
from blasmatrix.oracle.tiles import can_tile
from blasmatrix.queues.base import Ability, Launch
from blasmatrix.routines.arguments import Scalar
from blasmatrix.rules import Symptom

_REMEMBERED_BLOCKS = 1000
_PRINTED_LINES = 20


@dataclass(frozen=True)
class BlockResult:
    """What a block showed. `ran` marks the calls that were made, `judged` those that returned.

    `history(index)` gives, in blocks, what the same driver had been given before that call.
    `declined` has the reason for each call that the library had a right to turn down. `deaths`
    counts the drivers that the block has cost.
    """

    ran: Column
    judged: Column
    evidence: list[Evidence]
    accuracy: list[tuple[int, float]]
    history: Callable[[int], tuple[Calls, ...]]
    declined: Mapping[int, str]
    deaths: int


class Checker:
    """Checks blocks of calls in a driver of its own. Close it, or use it in a `with` block."""

    def __init__(
        self,
        target: Target,
        worker: int = 0,
        *,
        checks_heap: bool = False,
        shuffle_addresses: bool = False,
        sharing: Unshared | None = None,
    ) -> None:
        self.target, self.backend, self._worker = target, target.backend, worker
        self.variables = linux.heap_checking() if checks_heap else {}
        self.sharing = sharing or Unshared()
        meanwhile = self.sharing.meanwhile(self.backend.device)
        self.driver = DriverProcess(target, worker, self.variables, shuffle_addresses, meanwhile)
        self._locator = CrashLocator(self.driver)
        self._hanging: set[str] = set()
        self._printed: dict[str, None] = {}
        # The latest blocks that the driver with this pid has been given.
        self._history: tuple[Calls, ...] = ()
        self._history_pid = 0
        self._image = linux.SharedMemory()
        self._memory = partial(marshal.bytes_of, self._image)
        self._heap_checker: Checker | None = None
        linux.keep_freed_memory()
        if any(deviation.functions for deviation in target.deviations):
            self.locate_crashes()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._heap_checker:
            self._heap_checker.close()
        self.driver.close()
        self._image.close()

    @property
    def heap_checker(self) -> "Checker":
        """A checker in whose driver an overrun of the heap ends the very call that made it."""
        if self.backend.device != "host":
            return self
        if not self._heap_checker:
            self._heap_checker = Checker(self.target, self._worker, checks_heap=True)
            self._heap_checker._hanging = self._hanging
            self._heap_checker.locate_crashes()
        return self._heap_checker

    def locate_crashes(self) -> None:
        """Have later crashes name their function. A run without a new crash does not pay for it."""
        self._locator.enabled = self.backend.device == "host"

    def prototype(self, calls: Calls) -> Prototype:
        return self.backend.prototype(calls.routine, calls.setup.interface)

    def timeout(self, calls: Calls, expect_hang: bool = False) -> float:
        """Seconds after which the slowest of these calls has hung."""
        usual = self.target.timeout
        if calls.setup.invalid:  # There is nothing to compute.
            usual = max(usual / 10, min(usual, 1))
        if expect_hang or _hang_key(calls) in self._hanging:
            usual = min(usual, self.target.timeout / (30 if calls.setup.invalid else 10))
        return usual + contexts.seconds_allowed(self.target, calls)

    def note_hang(self, calls: Calls) -> None:
        """The run is red for such calls already, so from now on they get a shorter wait."""
        self._hanging.add(_hang_key(calls))

    def prepare(
        self,
        calls: Calls,
        prototype: Prototype | None = None,
        added: Mapping[str, int] | None = None,
    ) -> PreparedBlock:
        """Lay a block out. It lasts until the next is prepared."""
        prototype = prototype or self.prototype(calls)
        return contexts.prepare(self.target, calls, prototype, self._memory, added)

    def tiles(self, calls: Calls) -> bool:
        """Whether the device makes and compares the operands of these calls."""
        return Ability.TILES in self.backend.info.abilities and bool(can_tile(calls).all())

    def blocks(self, calls: Calls) -> Iterable[Calls]:
        as_tiles = bool(len(calls)) and self.tiles(calls)
        return self.sharing.drawn(as_tiles, partial(blocks, calls, as_tiles), of=calls)

    def sees_launches(self, calls: Calls) -> bool:
        backend, setup = self.backend, calls.setup
        if Ability.LAUNCHES not in backend.info.abilities or setup.invalid:
            return False
        if covered(self.target.deviations, calls, {Symptom.HANG}).any():
            return False  # A call that hangs on the host does so in a capture too.
        return not backend.blocks_host(calls.routine, setup.interface)

    def launches(self, calls: Calls) -> list[list[Launch]]:
        """What each call would launch, or nothing where that cannot be told. None is run."""
        guilty: list[int] = []
        if self.sees_launches(calls):
            arena, block = marshal.without_data(calls, self.prototype(calls), self._memory)
            self.share(arena.contents)
            try:
                return self.driver.send(ListLaunches(block))
            except Died as death:
                # A launch like no other gets the call chosen, and so charged with its crash.
                guilty = death.calls
        return [[("", 0, 0, 0)] if index in guilty else [] for index in range(len(calls))]

    def with_kernels(self, calls: Calls) -> Calls:
        def name() -> Calls:
            names = [" ".join(kernel_names(each)) for each in self.launches(calls)]
            return calls.having(**{KERNELS: np.array(names, object)})

        return self.sharing.once(self.target.library_key, name, of=calls)

    def share(self, image: Column, offset: int = 0) -> Column:
        """Copy an arena to where the driver sees it, and return that copy."""
        shared = marshal.bytes_of(self.driver.arena, offset + len(image))[offset:][: len(image)]
        shared[:] = image
        return shared

    def stage(self, calls: Calls) -> tuple[PreparedBlock, Column]:
        """Prepare a block and share it, for a request other than `check`'s."""
        prepared = self.prepare(calls)
        return prepared, self.share(prepared.arena.contents)

    def check(
        self,
        calls: Calls,
        after_accident: AfterAccident = lambda _: True,
        *,
        expect_hang: bool = False,
        singly: bool = False,
        prototype: Prototype | None = None,
        added: Mapping[str, int] | None = None,
    ) -> BlockResult:
        """Make one block of calls, and judge them. Calls that may die are best made `singly`."""
        prepared: PreparedBlock | TiledBlock
        if calls.setup.data is Data.PERIODIC and self.tiles(calls):
            prepared = self._shared(marshal.prepare_tiles, calls)
        elif prototype or added or calls.setup.needs_host:
            prepared = self.prepare(calls, prototype, added)
        else:
            prepared = self._shared(marshal.prepare, calls)
        shared = self.share(prepared.arena.contents)
        same_driver = self.driver.alive and self.driver.pid == self._history_pid
        earlier = self._history if same_driver else ()
        timeout = partial(self.timeout, calls, expect_hang)
        run = BlockRun(
            self.driver, self._locator, prepared, shared, timeout, after_accident, singly
        )
        run.complete()
        self.note_printed(run.printed)
        evidence = list(run.accidents.values())
        for found in self.sharing.judged(prepared, shared):
            if (blamed := found.calls[run.returned[found.calls]]).size:
                evidence.append(replace(found, calls=blamed))
        ran = run.returned.copy()
        for index in run.accidents:
            ran[index] = True
        is_whole = np.count_nonzero(run.returned) == len(calls)
        accuracy = prepared.accuracy() if is_whole else []
        history = partial(_history, earlier, calls, run.returned, run.ends)
        latest = (*earlier, calls) if is_whole and not run.ends else history(len(calls))
        self._history, self._history_pid = latest[-_REMEMBERED_BLOCKS:], self.driver.pid
        evidence = [part for found in evidence for part in self._reclassified(calls, found)]
        return BlockResult(
            ran, run.returned, evidence, accuracy, history, run.declined, len(run.ends)
        )

    def note_printed(self, texts: Iterable[str]) -> None:
        for line in (line for text in texts for line in text.splitlines()):
            if line.strip() and len(self._printed) < _PRINTED_LINES:
                self._printed[line[:300]] = None

    def take_printed(self) -> list[str]:
        """The first distinct lines that the library has printed since this was last asked."""
        self.note_printed([self.driver.greeting])
        lines, self._printed = list(self._printed), {}
        return lines

    def _shared(self, prepare: Prepare, calls: Calls) -> PreparedBlock | TiledBlock:
        return self.sharing.prepared(prepare, calls, self.prototype(calls), self._memory)

    def _reclassified(self, calls: Calls, found: Evidence) -> Iterator[Evidence]:
        """A slight error is lost precision only where the same call is right on small integers."""
        if found.symptom is not Symptom.IMPRECISE:
            yield found
            return
        wrong = np.zeros(len(found.calls), bool)
        for plain in self.check(_on_small_integers(calls.take(found.calls))).evidence:
            wrong[plain.calls] |= plain.symptom in (Symptom.WRONG, Symptom.NOT_FINITE)
        for symptom, chosen in ((Symptom.WRONG, wrong), (Symptom.IMPRECISE, ~wrong)):
            if chosen.any():
                yield replace(found, symptom=symptom, calls=found.calls[chosen])


def kernel_names(launches: Iterable[Launch]) -> tuple[str, ...]:
    """Each name once, in the order of their first launches."""
    return tuple(dict.fromkeys(launch[0] for launch in launches if launch[0]))


def _hang_key(calls: Calls) -> str:
    """A library that hangs on one routine's invalid arguments mostly does so on all."""
    return "invalid" if calls.setup.invalid else calls.routine.name


def _history(
    earlier: tuple[Calls, ...], block: Calls, returned: Column, ends: list[int], index: int
) -> tuple[Calls, ...]:
    first = max((end + 1 for end in ends if end < index), default=0)
    made = first + np.flatnonzero(returned[first:index])
    own = block if len(made) == len(block) else block.take(made)
    return (own,) if first else (*earlier, own)


def _on_small_integers(calls: Calls) -> Calls:
    scalars = {
        scalar.name: np.where(np.isin(calls[scalar.name], (0, 1, -1)), calls[scalar.name], 2)
        for scalar in calls.routine.of_kind(Scalar)
    }
    focus = calls.setup.focus if calls.setup.guarded else ""
    return calls.having(**scalars).under(data=Data.EXACT, focus=focus)
