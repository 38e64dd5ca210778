"""Whether a result is right. Nothing here calls a BLAS, not even through NumPy."""
