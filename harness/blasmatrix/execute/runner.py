"""Makes a program's calls. This runs in the supervised process."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from blasmatrix.dispatch.prototype import Native
from blasmatrix.execute.memory import address_of, slot
from blasmatrix.execute.program import Program, Reply
from blasmatrix.execute.site import Site
from blasmatrix.queues.base import Handle
from blasmatrix.queues.modes import Queue

IDLE = -1


def run(site: Site, program: Program | None, chosen: Sequence[int]) -> Reply:
    """Make the chosen calls of a program, or of the last one sent, with one upload and download."""
    program = site.kept["program"] = program or site.kept["program"]
    function, reply = site.function(program.prototype), Reply()
    queues = site.queues(program.callers)
    # The slot holds one call's operand at a time, so calls that use it must never overlap.
    pieces = 1 if program.moves or program.callers > 1 else _pieces(queues[0])
    with on_device(site, program) as address:
        rows = arguments(site, program, address, chosen)

        def work(own: slice, lane: int, handle: Handle) -> None:
            call = handle.bind(function, program.interface)
            call = _staging(site, program, call, lane) if program.moves else call
            site.backend.set_threads(program.threads)
            progress, mode = site.progress, _floating_point_mode()
            for progress[lane], row in zip(chosen[own], rows[own], strict=True):
                if status := call(*row):
                    reply.refusals[progress[lane]] = site.backend.describe_status(status)
            if mode != _floating_point_mode():
                reply.mode_changed = True
            if program.callers > 1:
                progress[lane] = IDLE

        def call_from(lane: int, queue: Queue) -> None:
            queue.submit(partial(work, slice(lane, None, program.callers), lane))
            queue.wait()

        if program.callers > 1 or pieces > 1:
            site.backend.set_threads(program.threads)  # Never changed while a call runs.
        if program.callers > 1:
            site.together([partial(call_from, *each) for each in enumerate(queues)])
        else:
            (queue,), step = queues, -(-len(rows) // pieces) or 1
            for piece, first in enumerate(range(0, len(rows), step)):
                queue.submit(
                    partial(work, slice(first, first + step), 0 if queue.ordered else piece)
                )
            queue.wait()
    return reply


def _pieces(queue: Queue) -> int:
    """Enough submissions to use every lane and to put events between calls, but no more."""
    return 6 if queue.path == "native" else queue.width


@contextmanager
def on_device(site: Site, program: Program) -> Iterator[int]:
    """Hold the arena on the device, at the address that is yielded."""
    arena = site.arena[: program.size]
    address = site.device.upload(arena)
    tables = [arena[start:][: 8 * count].cast("q") for start, count in program.pointers]
    offsets = [table.tobytes() for table in tables]
    for table in tables:
        for index, offset in enumerate(table):
            table[index] = address + offset
    yield site.device.upload(arena) if tables else address
    site.device.download(arena, program.split)
    for table, original in zip(tables, offsets, strict=True):
        table.cast("B")[:] = original


def arguments(
    site: Site, program: Program, address: int, chosen: Sequence[int]
) -> list[tuple[Any, ...]]:
    """What to pass in each of the chosen calls, when the device has the arena at `address`."""
    bases = {"host": address_of(site.arena), "device": address}
    if program.moves:
        bases["slot"] = slot().writable if program.writes_slot else slot().read_only
    columns = []
    for base, column in program.columns:
        values = column if len(chosen) == len(column) else [column[index] for index in chosen]
        columns.append(map(bases[base].__add__, values) if base else values)
    return list(zip(*columns, strict=True))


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


def _floating_point_mode(one: float = 1.0, subnormal: float = 5e-324) -> tuple[float, ...]:
    """Results that depend on this thread's rounding direction and on flushing to zero."""
    return one + 1e-17, one - 1e-17, 2.0 * subnormal * 1e300
