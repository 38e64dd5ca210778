"""One cell's run from start to end: withdraw its old result, detect it, and save the new one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import pytest

from blasmatrix.engine import device_lock
from blasmatrix.engine.detect import detect, validate
from blasmatrix.progress import Progress, unseen
from blasmatrix.pytest_plugin.hooks import Hooks
from blasmatrix.pytest_plugin.recorder import Recorder, require_families
from blasmatrix.results import store
from blasmatrix.settings import Settings

# The pytest options that leave tests out.
_NARROWING = ("keyword", "markexpr", "deselect", "lf", "ignore", "ignore_glob")


def narrowing(config: pytest.Config) -> str:
    """What pytest has been told that leaves tests out, or nothing."""
    options = vars(config.option)
    words = [f"{key}={options[key]}" for key in _NARROWING if options.get(key)]
    return ", ".join([*words, *(word for word in config.args if "::" in word)])


@contextmanager
def session(
    settings: Settings,
    narrowed: str = "",
    *,
    write: bool = True,
    build: Callable[[], object] = lambda: None,
    progress: Progress = unseen,
    recorder: type[Recorder] = Recorder,
) -> Iterator[Recorder]:
    """A mistyped option loses nothing. Past that, the old result is withdrawn whatever happens."""
    validate(settings)
    require_families(settings.without)
    run = store.new_run(settings.cell)
    run.properties = settings.work | ({"filter": narrowed} if narrowed else {})
    with store.attempt(run, settings.out) if write else nullcontext():
        build()
        target = detect(settings, loops=True)
        run.properties |= target.backend.properties
        run.expectations = [deviation.recorded() for deviation in target.deviations]
        run.left_out = list(target.left_out)
        with device_lock.shared(target.backend.device):
            yield recorder(Hooks(target), run, progress)
