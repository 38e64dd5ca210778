"""Devices, their memory and their queues. Every vendor call is submitted through `Lane.submit`."""

import importlib

from blasmatrix.queues.base import Device


def open_device(kind: str, index: int = 0) -> Device:
    """The `index`-th device of a kind, counting round. Each kind is the module of that name."""
    device: Device = importlib.import_module(f"blasmatrix.queues.{kind}").open_device(index)
    return device
