"""The families of calls. Each takes a `Draw` and yields `Calls`."""
