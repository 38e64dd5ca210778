"""The parts of the backend `cublaslt`."""
