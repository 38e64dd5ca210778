"""Commands as a shell reads them, and the environment in which ours run."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager


def shell_line(words: Iterable[str]) -> str:
    """The words as one line of plain text that any POSIX shell splits into them again."""
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    """Bytes of a file's name that are not UTF-8 are left to printf."""
    return re.sub(
        "[\udc80-\udcff]",
        lambda byte: f"""'"$(printf '\\{os.fsencode(byte[0])[0]:o}')"'""",
        shlex.quote(word),
    )


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set these variables for this process and its children, until the block ends."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
