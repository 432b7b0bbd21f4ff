"""A model that picks a cached answer where the local tiers can't decide: see docs/matching.md."""

from askonce.match.verifier.model import Choice, ModelVerifier

__all__ = ["Choice", "ModelVerifier"]
