"""The suites that `blasmatrix run` and `blasmatrix bench` hand to pytest."""
