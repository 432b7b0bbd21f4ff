"""Whether two answers agree."""

from askonce.match.judge.judge import Judge
from askonce.match.judge.model import ModelJudge
from askonce.match.judge.sketch import Sketch, Verdict

__all__ = ["Judge", "ModelJudge", "Sketch", "Verdict"]
