"""Run folders of the task `harness` may hold a judge that imports from this module, so it has to stay."""

from worker.llm.prices import cost

__all__ = ["cost"]
