"""Per-case work in parallel, here or on a Dask cluster, with a cache on disk that lets a run resume."""

from lungstrata.batch.cache import cached, fingerprint
from lungstrata.batch.cluster import on_cluster, use_scheduler
from lungstrata.batch.run import Failure, in_parallel, run_all
from lungstrata.batch.workers import worker_count

__all__ = ["Failure", "cached", "fingerprint", "in_parallel", "on_cluster", "run_all", "use_scheduler", "worker_count"]
