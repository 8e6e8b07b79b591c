"""Measures by the number that the task's judge prints."""

from tasks.measure.base import Measure, Observed


class JudgeScore(Measure):
    needs_judge_score = True

    def score(self, observed: Observed) -> float:
        assert observed.judge_score is not None
        return observed.judge_score
