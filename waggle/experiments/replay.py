"""Run folders of the task `harness` may hold a judge that imports from this module, so it has to stay."""

from waggle.savings.replay import replay

__all__ = ["replay"]
