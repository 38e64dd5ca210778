"""What passes between the engine and the driver. It is all plain data, and needs no NumPy.

The engine sends a `Request`, and the driver answers with that request's reply, or with a `Trouble`.
Operands travel in shared memory, as does the index of the call that each thread is in.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from blasmatrix.backends.info import LibraryInfo, SymbolSet
from blasmatrix.dispatch.prototype import Prototype
from blasmatrix.errors import BlasmatrixError
from blasmatrix.queues.base import Launch
from blasmatrix.rules import Circumstance, Rule, Symptom

Reply = TypeVar("Reply")
# The progress of a thread that is in no call.
IDLE = -1


class Request(Generic[Reply]):
    """Something that the driver is asked to do."""


# A block of calls


class Base(IntEnum):
    """What the numbers of an argument count from."""

    ZERO = auto()
    HOST_ARENA = auto()
    DEVICE_ARENA = auto()
    SCRATCH = auto()
    GUARDED = auto()


# One parameter's number in each call, and what it counts from. A complex value is a pair.
# The `Base` travels as a plain number, which pickles many times faster.
ArgumentColumn = tuple[int, Sequence[Any]]


class PointerTable(NamedTuple):
    """Offsets in the arena that must become addresses on the device."""

    start: int
    entries: int


@dataclass(frozen=True)
class GuardedOperand:
    """How one operand of each call gets to a region between inaccessible pages, and back.

    `moves` has six columns: the offset in the arena or the scratch, the offset in the region, the
    bytes of a line, the lines, the pitch there and the pitch here. With `at_end`, offsets in the
    region count from its end, and are negative.
    """

    size: int
    at_end: bool
    written: bool
    moves: Sequence[Sequence[int]]


@dataclass(frozen=True)
class TiledOperands:
    """Operands that the device makes in its scratch before each call, and checks after it.

    `stretches[call]` is (their offset in the arena, how many, the numbers in the longest).
    """

    size: int
    stretches: Sequence[Sequence[int]]


@dataclass(frozen=True)
class Dirty:
    """Calls from a dirty caller, some of which round `upward`. `code` is our built C."""

    code: Path
    upward: Sequence[bool]


class Span(NamedTuple):
    """The bytes of the arena that hold one call's operand, and the column that has its address."""

    column: int
    start: int
    end: int


class Companion(NamedTuple):
    """One call of another routine, and its arena."""

    block: "Block"
    image: bytes


@dataclass(frozen=True)
class Crowd:
    """Callers that each make a whole call, on copies of `outputs[call]`.

    In the `context` held they wait at `inputs[call]` or, if there are no inputs, at their outputs.
    """

    code: Path
    context: str
    outputs: Sequence[Sequence[Span]]
    inputs: Sequence[Span]
    thread_setter: str
    beside: Companion | None


@dataclass(frozen=True)
class HollowOperand:
    """`size` bytes of zeros. The operand's address lies `lead` bytes into them.

    Its elements have `width` bytes, and their real parts `part`. `core` pairs the offsets of those
    that are not zero: in the arena, and from the operand's address. A `dense` one gets huge pages.
    `report` is where the arena takes a note of any other element that is left not zero.
    """

    column: int
    size: int
    lead: int
    width: int
    part: int
    written: bool
    dense: bool
    core: Sequence[tuple[int, int]]
    report: int


@dataclass(frozen=True)
class Hollow:
    """Each call's operands. A call is cut off after `seconds` of CPU time, or bytes of `memory`.

    A `fenced` one has inaccessible pages behind the next buffer that the library maps.
    """

    code: Path
    operands: Sequence[Sequence[HollowOperand]]
    seconds: float
    memory: int
    fenced: bool


@dataclass(frozen=True)
class Block:
    """Calls of one function, with one column for each input of the prototype.

    The arena is `size` bytes long, and those before `split` are results that stay on the host.
    For concurrent callers, `outputs[call]` lists the (start, end) of what the call writes.
    """

    prototype: Prototype
    interface: str
    count: int
    columns: Sequence[ArgumentColumn]
    size: int
    split: int = 0
    threads: int = 1
    callers: int = 1
    tables: Sequence[PointerTable] = ()
    guarded: GuardedOperand | None = None
    outputs: Sequence[Sequence[Sequence[int]]] = ()
    tiled: TiledOperands | None = None
    handle_setting: str = "default"
    context: Dirty | Crowd | Hollow | None = None
    # The arena's stretches of like numbers, as (start, end, bytes in each number).
    sections: Sequence[tuple[int, int, int]] = ()


# Opening and closing


@dataclass(frozen=True)
class Open(Request[None]):
    """The first request of each process: open the device and load the library.

    `backend` is its class as `module:name`. `binding` is the compile-time binding, if that is the
    API, and `loops` the generated call loops. `worker` chooses among several devices.
    A `crowded` driver shares its cores with those of other cells.
    """

    backend: str
    name: str
    replacement: Path | None
    symbols: SymbolSet | None
    mode: str
    binding: Path | None
    loops: Path | None
    worker: int
    shuffle_addresses: bool
    memory_measure: str
    crowded: bool


@dataclass(frozen=True)
class Inspect(Request[LibraryInfo]):
    """Describe the library and its device."""


@dataclass(frozen=True)
class Load(Request[None]):
    """See that a file which we have built can be loaded."""

    path: Path


@dataclass(frozen=True)
class ListFiles(Request[list[str]]):
    """Name the files that the process has loaded since it began to open the library."""


@dataclass(frozen=True)
class Exit(Request[None]):
    """End as a program would, so that the library's destructors run. There is no reply."""


# Checking


@dataclass
class BlockRan:
    """`refusals` describes each status that a call returned, unless the call was `declined`.

    A declined call is one that the vendor's manual lets it turn down, for the reason given.
    `float_state` says how the calls left the floating-point unit, if not as they found it, and
    `state_symptom` what that counts as. A driver that is `spent` ends after this reply.
    """

    refusals: dict[int, str] = field(default_factory=dict)
    float_state: str = ""
    declined: dict[int, str] = field(default_factory=dict)
    state_symptom: Symptom = Symptom.MODE_CHANGED
    spent: bool = False


@dataclass(frozen=True)
class RunBlock(Request[BlockRan]):
    """Make the `chosen` calls of a block or, with None, of the one that was sent last."""

    block: Block | None
    chosen: Sequence[int]


class Observed(NamedTuple):
    """How a forked child or a refusal went wrong, and each call's stack in bytes, or its flags."""

    symptom: Symptom = Symptom.NONE
    measured: Sequence[int] = ()


@dataclass(frozen=True)
class Observe(Request[Observed]):
    """Make a block's calls in some circumstance. Misaligned operands are `shift` bytes off."""

    block: Block
    circumstance: Circumstance
    code: Path
    shift: int = 0


@dataclass(frozen=True)
class ListLaunches(Request[list[list[Launch]]]):
    """Say what each call of a block would launch, without running any of it."""

    block: Block


@dataclass(frozen=True)
class ListAlgorithms(Request[list[list[tuple[int, ...]]]]):
    """List the algorithms that are offered for each call, and so many `others` that can make it."""

    block: Block
    others: int
    seed: int


class Problem(NamedTuple):
    """What a trial found. For a leak, `about` says what grew.

    The engine clears `repeats` if a fresh driver does not find it again.
    """

    rule: Rule
    symptom: Symptom
    message: str
    about: str = ""
    repeats: bool = True


@dataclass
class TrialResult:
    """`waits` is whether a native enqueue waited for its stream, or None if there was none."""

    problems: list[Problem] = field(default_factory=list)
    waits: bool | None = None


@dataclass(frozen=True)
class TryOrdering(Request[TrialResult]):
    """Put a block's few calls through the ordering trials.

    A routine that `may_block` need not return at once. One that is known to fail beside other
    callers is not tried `among_threads`.
    """

    block: Block
    may_block: bool = False
    among_threads: bool = True
    # Seconds until a gate opens by itself. A call is said to wait only if it outlasts them all.
    gate_seconds: tuple[float, ...] = (0.2, 3.0)


@dataclass(frozen=True)
class TryLeaks(Request[TrialResult]):
    """Make a block's one call about so many `times`, and see what keeps growing."""

    block: Block
    times: int


# Timing


@dataclass(frozen=True)
class StartTiming(Request[None]):
    """Make a block's one call the one that is timed, with its caller on one of the `cores`.

    The driver copies the arena, which begins at `offset` in the shared memory.
    """

    block: Block
    offset: int
    may_block: bool
    cores: frozenset[int] = frozenset()


class RoughTime(NamedTuple):
    """About how long one call takes, and whether Python stands between the calls.

    `launch_seconds` is what a kernel that does nothing costs in this process, or 0.
    """

    seconds: float
    interpreted: bool
    launch_seconds: float


@dataclass(frozen=True)
class EstimateTime(Request[RoughTime]):
    """Time the call roughly, so that samples can be sized."""


class Sample(NamedTuple):
    """Seconds for each call. A sample that was `preempted` lost its core to another program.

    A `stand_in` is CPU time. That is too long by the cost of the switch, and too short where the
    library spins while it waits for something else.
    """

    seconds: float
    submit_seconds: float | None = None
    preempted: bool = False
    stand_in: bool = False


@dataclass(frozen=True)
class TakeSample(Request[Sample]):
    """Time so many calls in a row."""

    calls: int


# Replies that any request may get


class Trouble:
    """A reply that stands in the place of the one that was asked for."""


@dataclass(frozen=True)
class Declined(Trouble):
    """It cannot be done, for a reason that the user can act on."""

    error: BlasmatrixError


@dataclass(frozen=True)
class LibraryFailed(Trouble):
    """The library brought its device down, or refused a call that was being timed."""

    message: str


@dataclass(frozen=True)
class DriverFailed(Trouble):
    """An error in our own code. It is never charged to the library."""

    traceback: str
