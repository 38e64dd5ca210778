"""A console log, which may hold runs of GoogleTest binaries and of CTest, among other output."""

from collections.abc import Iterable

from blasmatrix.results.parsed import ParsedFile
from blasmatrix.results.readers.ctest import CtestLog
from blasmatrix.results.readers.gtest import GtestLog


def read_log(lines: Iterable[str]) -> ParsedFile | None:
    parsed = ParsedFile(is_log=True)
    ctest, gtest = CtestLog(parsed), GtestLog(parsed)
    for line in lines:
        # CTest quotes GoogleTest's output, which must not be counted again.
        if not ctest.take(line):
            gtest.take(line)
    gtest.finish()
    ctest.finish()
    return parsed if parsed.runner else None
