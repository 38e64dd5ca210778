"""The suites, as pytest files. `blasmatrix run` hands those of conformance and queues to pytest."""
