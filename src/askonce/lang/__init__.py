"""Turns text into terms that rules can compare.

`language.Language` is the interface. Each folder here implements it for one language and holds
that language's word lists, in the format that `lexicon` describes.
"""
