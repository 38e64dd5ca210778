"""A device with native enqueue, graphs and memory of its own, made of threads and a CPU library."""

import ctypes
from functools import partial

from blasmatrix.queues.base import Handle, Stream
from blasmatrix.queues.host import Host, HostGate
from blasmatrix.queues.lanes import Thread


class Marker:
    def __init__(self, task):
        self.done, self.wait = task.done, task.wait


class SimulatedStream(Stream):
    def __init__(self, device):
        self.native, self.device, self.thread, self.graph = self, device, Thread(), None
        device.streams.append(self)

    def enqueue(self, command):
        (self.thread.submit if self.graph is None else self.graph.append)(command)

    def after(self, event):
        self.enqueue(event.wait)

    def record(self):
        return Marker(self.thread.submit(lambda: None))

    def copy(self, target, source, size):
        start = self.device.address
        self.enqueue(partial(ctypes.memmove, start + target, start + source, size))

    def wait(self):
        self.record().wait()

    def capture(self, commands):
        self.graph = graph = []
        try:
            commands()
        finally:
            self.graph = None
        return lambda: self.enqueue(lambda: [command() for command in graph])

    def close(self):
        self.device.streams.remove(self)
        self.thread.close()


class SimulatedGate(HostGate):
    def hold(self, stream):
        stream.enqueue(partial(super().hold, stream))


class SimulatedHandle(Handle):
    def __init__(self, stream):
        self.stream = stream

    def bind(self, native, interface):
        return lambda *row: self.stream.enqueue(partial(native, *row))


class Simulated(Host):
    native_enqueue = True

    def __init__(self):
        super().__init__()
        self.memory = ctypes.create_string_buffer(32 << 20)
        self.address = ctypes.addressof(self.memory)
        self.streams = []
        self.default = self.stream()

    def upload(self, host):
        memoryview(self.memory).cast("B")[: len(host)] = host
        return self.address

    def download(self, host, start):
        host[start:] = memoryview(self.memory).cast("B")[start : len(host)]

    def wait(self):
        for stream in self.streams:
            stream.wait()

    def stream(self):
        return SimulatedStream(self)

    def gate(self):
        return SimulatedGate()

    def default_stream(self):
        return self.default

    def adopt(self, stream):
        return stream

    def foreign_stream(self):
        return self.stream()


def install(library):
    """In the driver: put the library on this device."""
    library.device, library.backend.handle = Simulated(), SimulatedHandle
