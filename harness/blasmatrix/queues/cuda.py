"""NVIDIA GPUs, through CuPy's CUDA build."""

from blasmatrix.queues.gpu import Gpu


def open_device(index: int) -> Gpu:
    return Gpu("NVIDIA", index)
