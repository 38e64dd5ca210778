"""Conformance, queue and performance tests for BLAS libraries across vendors."""
