"""The admin token.

It is taken only from the Authorization header, which a browser never adds by itself, and no reply
allows another origin. So other pages can't drive the API, whatever host name they reach it by.
"""

import hmac
import secrets
from hashlib import sha256

import msgspec

from askonce.gateway.asgi import Headers
from askonce.gateway.config import Config


def with_token(config: Config) -> Config:
    """The settings with an admin token. Call it before the workers start, so they share it."""
    token = config.admin_token or secrets.token_urlsafe(24)
    return msgspec.structs.replace(config, admin_token=token)


def dashboard_link(url: str, made_token: str | None) -> str:
    """The dashboard's URL. A token goes in the fragment, which reaches no proxy's log."""
    local = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
    return f"{local}/askonce/" + (f"#token={made_token}" if made_token else "")


def is_admin(headers: Headers, token: str | None) -> bool:
    scheme, _, given = dict(headers).get(b"authorization", b"").partition(b" ")
    if not token or scheme.lower() != b"bearer":
        return False
    # Digests have one length, so the time taken tells nothing of the token's.
    return hmac.compare_digest(sha256(given.strip()).digest(), sha256(token.encode()).digest())
