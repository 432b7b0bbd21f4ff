"""A store on any server that offers get, set and compare-and-swap. It has no change log."""

from askonce.stores.keyvalue.store import KeyValueStore

__all__ = ["KeyValueStore"]
