"""A console log, which may hold runs of GoogleTest binaries and of CTest, among other output."""

from collections.abc import Iterable

from blasmatrix.results.cases import Cases
from blasmatrix.results.readers.ctest import CtestLog
from blasmatrix.results.readers.gtest import GtestLog


def read_console(lines: Iterable[str]) -> Cases | None:
    cases = Cases(is_log=True)
    ctest, gtest = CtestLog(cases), GtestLog(cases)
    for line in lines:
        # CTest quotes GoogleTest's output, which must not be counted again.
        if not ctest.take(line):
            gtest.take(line)
    gtest.finish()
    ctest.finish()
    return cases if cases.runner else None
