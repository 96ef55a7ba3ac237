"""Benchmarks. Each module has `measure`, which yields a sentence and whether its target is met."""
