"""The rules that a library is held to, and the symptoms of breaking them. See docs/rules.md."""

from enum import StrEnum

# How a backend begins its description of a status by which the library says that it lacks a call.
UNIMPLEMENTED = "unimplemented: "


class Symptom(StrEnum):
    """How a failing call shows. Expectations name these."""

    NONE = "no fault"
    WRONG = "wrong value"
    IMPRECISE = "lost precision"
    NOT_FINITE = "unexpected NaN or infinity"
    NAN_LOST = "NaN or infinity lost"
    INPUT_CHANGED = "input changed"
    STRAY_WRITE = "stray write"
    CRASH = "crash"
    HANG = "hang"
    EXIT = "exit"
    SANITIZER = "sanitizer report"
    REFUSED = "valid call refused"
    UNIMPLEMENTED = "unimplemented"
    ACCEPTED = "invalid call accepted"
    MISNUMBERED = "wrong argument blamed"
    MODE_CHANGED = "floating-point mode changed"
    REGISTER_CHANGED = "register changed"
    OTHER_ANSWER = "required answer not given"
    UNORDERED = "out of order"
    BLOCKS = "blocks the host"
    LEAK = "leak"


class Circumstance(StrEnum):
    """The advisory questions about a process, as the vendors' table asks them."""

    IN_CHILD = "in a forked child"
    AFTER_FORK = "in the parent after a fork"
    RESTARTED = "after the library's shutdown and restart"
    NO_MEMORY = "when memory runs out"
    MISALIGNED = "operands off their alignment"
    STACK = "stack needed"
    FLAGS = "flags raised on finite data"


class Rule(StrEnum):
    """The id of a rule, as findings cite it."""

    # Required of every call.
    RESULT = "result"
    ZERO_BETA = "zero-beta"
    ZERO_ALPHA = "zero-alpha"
    UNREAD = "unread"
    EMPTY = "empty"
    NEGATIVE_INCREMENT = "negative-increment"
    INDEX = "index"
    RANGE = "range"
    DOUBLE_SUMS = "double-sums"
    ROTG = "rotg"
    ROTMG = "rotmg"
    NAN_PROPAGATES = "nan-propagates"
    WRITES = "writes"
    READS = "reads"
    INVALID_REPORTED = "invalid-reported"
    INVALID_NUMBERED = "invalid-numbered"
    VALID_ACCEPTED = "valid-accepted"
    RETURNS = "returns"
    FLOAT_STATE = "float-state"
    CALLING_CONVENTION = "calling-convention"
    SPECIAL_VALUES = "special-values"
    SANITIZER = "sanitizer"
    INDEPENDENT = "independent"
    # Required of a call on a queue.
    WAITS_FOR_DEPENDENCIES = "dependencies"
    EVENT_COVERS_CALL = "event"
    STREAM_ORDER = "stream-order"
    ASYNCHRONOUS = "asynchronous"
    OWN_STREAM = "own-stream"
    QUEUE_PER_THREAD = "queue-per-thread"
    GRAPH_REPLAY = "graph-replay"
    NO_LEAK = "no-leak"
    # Required of a benchmark.
    NO_SLOWER = "no-slower"
    # Advisory: the answer is recorded, and judged only if the user requires one.
    SCAL_SPECIAL = "scal-special"
    LONE_NEGATIVE_INCREMENT = "lone-negative-increment"
    ZERO_INCREMENT = "zero-increment"
    REDUCTION_SPECIAL = "reduction-special"
    OTHER_ZERO_ALPHA = "other-zero-alpha"
    SKIPPED_ZEROS = "skipped-zeros"
    SAFE_DIVISION = "safe-division"
    IDLE_DIAGONAL = "idle-diagonal"
    ROTG_ZERO = "rotg-zero"
    AXPBY_ZERO_BETA = "axpby-zero-beta"
    EMPTY_LD = "empty-ld"
    FORK = "fork"
    STACK = "stack"
    NO_MEMORY = "no-memory"
    FLAGS = "flags"
    MISALIGNED = "misaligned"
    RESTART = "restart"
