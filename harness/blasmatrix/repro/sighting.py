"""A test's failing calls, on their way from its worker to the diagnosis of the whole run."""

import base64
import io
import pickle
import zlib
from collections.abc import Callable
from dataclasses import dataclass

from blasmatrix.cases.calls import Calls, Column, Setup
from blasmatrix.engine.faults import Sign
from blasmatrix.repro.experiments import Counterexample
from blasmatrix.routines import ROUTINES


@dataclass(frozen=True)
class Sighting:
    """The calls behind one finding, each block with its sign. `example` stands for them.

    It `stands_alone` if a fresh process has shown its failure in that one call, made once.
    """

    example: Counterexample
    stands_alone: bool
    failing: list[tuple[Calls, Sign]]
    is_shrunk: bool = False

    def packed(self) -> str:
        stream = io.BytesIO()
        pickler = pickle.Pickler(stream)
        pickler.dispatch_table = {Calls: _reduced}
        pickler.dump(self)
        return base64.b64encode(zlib.compress(stream.getvalue(), 1)).decode()


def unpacked(text: str) -> Sighting:
    """What a worker of this very run has packed. It is never read from a file."""
    sighting: Sighting = pickle.loads(zlib.decompress(base64.b64decode(text)))
    return sighting


def _reduced(calls: Calls) -> tuple[Callable[..., Calls], tuple[object, ...]]:
    """A routine holds functions, which cannot be pickled, so it goes by its name."""
    return _calls, (calls.routine.name, calls.setup, calls.columns)


def _calls(routine: str, setup: Setup, columns: dict[str, Column]) -> Calls:
    return Calls(ROUTINES[routine], setup, columns)
