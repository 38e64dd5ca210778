"""Runs blocks of calls in a supervised process, and survives whatever the library does to it."""
