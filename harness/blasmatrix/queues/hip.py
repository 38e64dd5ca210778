"""AMD GPUs, through CuPy's ROCm build."""

from blasmatrix.queues.gpu import Gpu


def open_device(index: int) -> Gpu:
    return Gpu("AMD", index)
