"""What the gateway needs to know of an endpoint whose inputs are each cached by themselves."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from askonce.gateway.documents import Json, with_field
from askonce.gateway.protocols.endpoint import Endpoint
from askonce.kinds import Kind

MOST_INPUTS = 2_048


class Inputs(NamedTuple):
    """A request, taken apart."""

    items: list[Any]  # as they were sent
    texts: list[str]  # of each item
    keyed: Json  # all else that shapes an item's value
    is_query: bool = False  # it is one text, and nothing marks that as other than a query
    encoding: str | None = None  # of the vectors in the reply
    material: tuple[str, ...] = ()  # the texts within `keyed`, for the safety rules


class Outputs(NamedTuple):
    """A reply, taken apart."""

    values: list[bytes]  # of the entries, in the order of the inputs
    usage: Json


class BatchProtocol(Endpoint, ABC):
    """One API for embeddings or scores. A new one implements the abstract methods."""

    kind: ClassVar[Kind] = Kind.EMBEDDING
    items_field: ClassVar[str] = "input"
    tokens_field: ClassVar[str] = "prompt_tokens"  # in `Outputs.usage`

    @abstractmethod
    def read(self, request: Json) -> Inputs:
        """The request's inputs, or `Uncacheable`."""

    @abstractmethod
    def outputs(self, body: bytes) -> Outputs:
        """Reads the upstream's reply. Raises one of `MISSHAPEN` if it can't be stored."""

    @abstractmethod
    def render(self, values: Sequence[bytes], inputs: Inputs, usage: Json) -> bytes:
        """The reply with these values. `usage` counts the inputs that went upstream."""

    def asking_for(self, body: bytes, items: list[Any]) -> bytes:
        """The request's body with only some of its items."""
        return with_field(body, self.items_field, items)
