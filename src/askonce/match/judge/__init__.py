"""Whether answers agree."""

from askonce.match.judge.judge import Judge
from askonce.match.judge.likeness import Answers, Statistics
from askonce.match.judge.model import ModelJudge
from askonce.match.judge.sketch import Finding, Sketch, Verdict

__all__ = ["Answers", "Finding", "Judge", "ModelJudge", "Sketch", "Statistics", "Verdict"]
