"""Whether two answers agree."""

from askonce.match.judging.judge import Judge
from askonce.match.judging.sketch import Sketch, Verdict

__all__ = ["Judge", "Sketch", "Verdict"]
