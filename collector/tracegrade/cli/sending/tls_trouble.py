"""Says why a TLS connection to the service failed, and what mends it."""

from __future__ import annotations

import ssl


def tls_trouble(error: ssl.SSLError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = error.verify_message.rstrip(".")
        return f"its certificate is not trusted ({cause}). For a private authority, set SSL_CERT_FILE."
    return f"the TLS handshake failed ({error.reason}). If the service has no --tls-cert, use http://."
