"""Run folders of the task `harness` may hold a judge that imports from this module, so it has to stay."""

from waggle.savings.traces import read_trace

__all__ = ["read_trace"]
