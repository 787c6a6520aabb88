"""The experiments of the study that introduced PGPE: ``python -m benchmarks.paper.<name>``."""
