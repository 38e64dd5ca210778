"""The library that `--library` names."""

from pathlib import Path

from blasmatrix.backends.host import HostBackend
from blasmatrix.errors import UsageError


class Custom(HostBackend):
    def find(self) -> Path:
        raise UsageError("the backend custom needs --library PATH")


BACKEND = Custom
