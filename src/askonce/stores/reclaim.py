"""What the server stores share about freeing an entry's space."""

from collections.abc import Iterable

from askonce.stores.base import key_mark

# Servers want a finite lifetime.
LONGEST_LIFE = 100 * 365 * 86_400


def marked_keys(marks: Iterable[str]) -> list[bytes]:
    """The keys and aliases that these marks name, whose entries can be deleted without a scan."""
    lead = key_mark(b"")
    return [bytes.fromhex(mark.removeprefix(lead)) for mark in marks if mark.startswith(lead)]
