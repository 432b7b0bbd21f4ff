"""Whether two answers agree."""

from askonce.match.judging.judge import Judge
from askonce.match.judging.model import ModelJudge
from askonce.match.judging.sketch import Sketch, Verdict

__all__ = ["Judge", "ModelJudge", "Sketch", "Verdict"]
