"""Calls a vendor's BLAS on the caller's own stream and arrays. docs/python-api.md is its manual."""
