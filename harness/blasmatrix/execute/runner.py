"""Makes a program's calls. This runs in the supervised process."""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from time import perf_counter
from typing import Any

from blasmatrix.dispatch.prototype import Native, Row
from blasmatrix.dispatch.rt import address_of
from blasmatrix.execute.memory import slot
from blasmatrix.execute.program import Program, Reply
from blasmatrix.execute.site import Site
from blasmatrix.queues.base import Event, Handle
from blasmatrix.queues.modes import Queue

IDLE = -1
# Concurrent callers keep calling for this many seconds, so that they overlap even on one core.
_OVERLAP = 0.006


def run(site: Site, program: Program | None, chosen: Sequence[int]) -> Reply:
    """Make the chosen calls of a program, or of the last one sent, with one upload and download."""
    program = site.kept["program"] = program or site.kept["program"]
    function, reply = site.function(program.prototype), Reply()
    queues = site.queues(program.callers)
    plain = isinstance(chosen, range) and program.callers == 1 and not program.moves
    # A handle that does anything to its calls must see each of them.
    plain = plain and type(queues[0].lanes[0].handle) is Handle
    sweep = site.sweep(program.prototype) if plain else None

    def one_by_one(own: slice, lane: int, handle: Handle) -> None:
        call, progress = handle.bind(function, program.interface), site.progress
        call = _staging(site, program, call, lane) if program.moves else call
        if program.outputs and site.backend.device == "host":
            call = _repeating(site, program, call, lane, _OVERLAP * program.callers / len(rows))
        for progress[lane], row in zip(chosen[own], rows[own], strict=True):
            if status := call(*row):
                reply.refusals[progress[lane]] = site.backend.describe_status(status)

    def work(own: slice, lane: int, handle: Handle) -> None:
        site.backend.set_threads(program.threads)
        mode = _floating_point_mode()
        if sweep:
            progress = address_of(site.progress[lane:])
            sweep(_based(site, program, address), range(len(chosen))[own], progress)
        else:
            one_by_one(own, lane, handle)
        if mode != _floating_point_mode():
            reply.mode_changed = True
        if program.callers > 1:
            site.progress[lane] = IDLE

    def submit(caller: int) -> None:
        queue = queues[caller]
        for piece, own in enumerate(_pieces(program, queue, caller, len(chosen))):
            queue.submit(partial(work, own, caller if queue.ordered else caller + piece), uploaded)
        if queue.path == "native":
            finished.extend(queue.barrier())
        else:
            queue.wait()

    finished: list[Event] = []
    with _relocated(site, program) as (address, uploaded):
        rows = [] if sweep else arguments(site, program, address, chosen)
        if program.callers > 1 or not queues[0].ordered:
            site.backend.set_threads(program.threads)  # It must not change while a call runs.
        if program.callers > 1:
            site.together([partial(submit, caller) for caller in range(program.callers)])
        else:
            submit(0)
        site.device.download_after(finished, site.arena[: program.size], program.split)
        for queue in queues:
            queue.wait()
    return reply


def _pieces(program: Program, queue: Queue, caller: int, count: int) -> list[slice]:
    """Enough submissions to use every stream and to put events between calls, but no more."""
    # Each host task costs a wait. The slot holds one operand, so its calls must never overlap.
    if program.callers > 1 or program.moves or (queue.ordered and queue.path != "native"):
        return [slice(caller, None, program.callers)]
    step = -(-count // 3) or 1
    return [slice(first, first + step) for first in range(0, count, step)]


@contextmanager
def on_device(site: Site, program: Program) -> Iterator[int]:
    """Hold the arena on the device, at the address that is yielded."""
    with _relocated(site, program) as (address, uploaded):
        for event in uploaded:
            event.wait()
        yield address
        site.device.download(site.arena[: program.size], program.split)


@contextmanager
def _relocated(site: Site, program: Program) -> Iterator[tuple[int, Sequence[Event]]]:
    """Start the upload, with addresses in the place of offsets in the pointer tables."""
    arena = site.arena[: program.size]
    tables = [arena[start:][: 8 * count].cast("q") for start, count in program.pointers]
    offsets = [table.tobytes() for table in tables]
    address = site.device.upload(arena) if tables else 0
    for table in tables:
        table[:] = array("q", map(address.__add__, table))
    yield site.device.start_upload(arena)
    for table, original in zip(tables, offsets, strict=True):
        table.cast("B")[:] = original


def arguments(site: Site, program: Program, address: int, chosen: Sequence[int]) -> list[Row]:
    """What to pass in each of the chosen calls, when the device has the arena at `address`."""
    columns = []
    for base, column in _based(site, program, address):
        values = column if len(chosen) == len(column) else [column[index] for index in chosen]
        columns.append(map(base.__add__, values) if base else values)
    rows = list(zip(*columns, strict=True))
    return site.backend.placed(site.device, program.prototype, rows, program.callers)


def _based(site: Site, program: Program, address: int) -> list[tuple[int, Sequence[Any]]]:
    """Each column, after the address that its numbers count from."""
    bases = {"": 0, "host": address_of(site.arena), "device": address}
    if program.moves:
        bases["slot"] = slot().writable if program.writes_slot else slot().read_only
    return [(bases[base], column) for base, column in program.columns]


def _staging(site: Site, program: Program, call: Native, lane: int) -> Native:
    arena, guarded = site.arena, slot().bytes

    def staged(*row: Any) -> int | None:
        moves = program.moves[site.progress[lane]]
        for source, target, size in moves:
            guarded[target : target + size] = arena[source : source + size]
        status = call(*row)
        for source, target, size in moves if program.writes_slot else ():
            arena[source : source + size] = guarded[target : target + size]
        return status

    return staged


def _repeating(site: Site, program: Program, call: Native, lane: int, seconds: float) -> Native:
    """Make each call again from the same start. If results differ, leave the odd one out."""

    def repeated(*row: Any) -> int | None:
        views = [site.arena[start:end] for start, end in program.outputs[site.progress[lane]]]
        start, deadline = [view.tobytes() for view in views], perf_counter() + seconds

        def attempt() -> list[bytes]:
            put(start)
            call(*row)
            return [view.tobytes() for view in views]

        def put(contents: list[bytes]) -> None:
            for view, content in zip(views, contents, strict=True):
                view[:] = content

        first = attempt()
        while perf_counter() < deadline:
            if (later := attempt()) != first:
                put(later if attempt() == first else first)
                break
        return None

    return repeated


def _floating_point_mode(one: float = 1.0, subnormal: float = 5e-324) -> tuple[float, ...]:
    """Results that depend on this thread's rounding direction and on flushing to zero."""
    return one + 1e-17, one - 1e-17, 2.0 * subnormal * 1e300
