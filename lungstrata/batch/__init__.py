"""Per-case work in parallel, with a cache on disk that lets a run resume."""

from lungstrata.batch.cache import cached, fingerprint
from lungstrata.batch.run import Failure, run_all, worker_count

__all__ = ["Failure", "cached", "fingerprint", "run_all", "worker_count"]
