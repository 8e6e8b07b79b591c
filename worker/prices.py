"""Re-exports `cost`, because run folders of the task `harness` may hold a judge that imports it from here."""

from worker.llm.prices import cost

__all__ = ["cost"]
