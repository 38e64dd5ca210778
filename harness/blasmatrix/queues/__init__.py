"""Devices, their memory and their queues. Every vendor call is submitted through `Lane.submit`."""

import importlib

from blasmatrix.queues.base import Device


def module_of(kind: str) -> str:
    """A kind of device is the module of that name here or, with a dot in it, anywhere."""
    return kind if "." in kind else f"{__name__}.{kind}"


def open_device(kind: str, index: int = 0) -> Device:
    """The `index`-th device of a kind, counting round."""
    device: Device = importlib.import_module(module_of(kind)).open_device(index)
    return device
