"""Each generator takes a `Draw`, and yields the calls of one test."""
