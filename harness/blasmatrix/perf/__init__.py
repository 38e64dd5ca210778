"""Timing and verdicts. docs/performance.md describes the method."""
