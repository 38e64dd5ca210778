"""A real BLAS library with planted faults and sound variants, and two testers to run on it."""
