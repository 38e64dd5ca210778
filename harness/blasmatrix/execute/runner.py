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

IDLE = -1


def run(site: Site, program: Program | None, chosen: Sequence[int]) -> Reply:
    """Make the chosen calls of a program, or of the last one sent, with one upload and download."""
    program = site.kept["program"] = program or site.kept["program"]
    function, reply = site.function(program.prototype), Reply()
    with on_device(site, program) as address:
        rows = arguments(site, program, address, chosen)

        def work(lane: int, handle: Handle) -> None:
            call = handle.bind(function, program.interface)
            call = _staging(site, program, call, lane) if program.moves else call
            site.backend.set_threads(program.threads)
            progress, mode = site.progress, _floating_point_mode()
            own = slice(lane, None, program.callers)
            for progress[lane], row in zip(chosen[own], rows[own], strict=True):
                if status := call(*row):
                    reply.refusals[progress[lane]] = site.backend.describe_status(status)
            reply.mode_changed |= mode != _floating_point_mode()
            if program.callers > 1:
                progress[lane] = IDLE

        queues = site.queues(program.callers)
        for lane, queue in enumerate(queues):
            queue.submit(partial(work, lane))
        for queue in queues:
            queue.wait()
    return reply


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
