"""The project's own backend: level 1 reductions as single kernels, for CUDA, HIP and OpenCL."""

from blasmatrix.backends.portable.backend import Portable

BACKEND = Portable
