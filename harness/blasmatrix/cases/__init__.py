"""Which calls to make: their arguments, their data and where it lies in memory."""
