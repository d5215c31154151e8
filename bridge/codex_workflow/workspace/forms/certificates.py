"""Tells a `.pem` file that is public from one that may hold a key."""

import re

_BLOCK = re.compile(
    rb"-----BEGIN ((?:TRUSTED )?CERTIFICATE|(?:NEW )?CERTIFICATE REQUEST|(?:RSA )?PUBLIC KEY|X509 CRL"
    rb"|DH PARAMETERS)-----[A-Za-z\d+/=\s]*+-----END \1-----"
)
# What OpenSSL and the bundles of authorities write between the blocks.
_REMARK = re.compile(rb"(?m)^(?:#|subject=|issuer=).*")


def may_be_public(path: bytes) -> bool:
    return path.lower().endswith(b".pem")


def is_public(path: bytes, data: bytes) -> bool:
    """Whether it is a `.pem` file that has only certificates and public keys."""
    if not may_be_public(path) or b"PRIVATE KEY" in data:
        return False
    rest, blocks = _BLOCK.subn(b"", data)
    return bool(blocks) and not _REMARK.sub(b"", rest).strip()
