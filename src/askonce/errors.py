"""The errors that askonce raises."""


class AskonceError(Exception):
    """Base of every error that askonce raises itself."""


class SettingError(AskonceError, ValueError):
    """A setting or an argument has a value that can't be used."""


class UnsupportedValueError(AskonceError, TypeError):
    """A value can't be stored as data, or can't be part of a key."""


class StoreError(AskonceError):
    """The store or a server-side index failed. Lookups turn this into a miss."""


class EncoderError(AskonceError):
    """The encoder is loading, absent, overloaded, too slow or broken. Lookups then miss."""


class AnswerRefusedError(SettingError):
    """An operator's answer can't be used. The dashboard translates the `code`."""

    def __init__(self, code: str, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.code, self.detail = code, detail
