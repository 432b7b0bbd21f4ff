"""Makes a function of the user's the origin of a miss."""

from collections.abc import Callable

from askonce.engine.flights import Fulfil, Miss
from askonce.replies import read_reply
from askonce.result import Result
from askonce.runtime.steps import Origin, Steps


def computing(function: Callable[[], object]) -> Fulfil:
    """The function may give any value. A model's reply is kept only if it ended well."""

    def fulfil(miss: Miss) -> Steps[Result]:
        with miss.lineage.collecting(function, miss.request.instructions):
            value = yield Origin(function)
        if (reply := read_reply(value)) is None:
            return (yield from miss.settle(value))
        return (yield from miss.settle(value, keep=reply.is_whole, exact_only=reply.is_bound))

    return fulfil
