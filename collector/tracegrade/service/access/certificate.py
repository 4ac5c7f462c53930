"""The TLS certificate of every port. New connections get a renewed one as soon as its files are in place."""

from __future__ import annotations

import logging
import ssl
import threading
from pathlib import Path
from typing import NoReturn

import grpc

from tracegrade.errors import InputError

_log = logging.getLogger(__name__)


class Certificate:
    """A certificate chain and its key, read again whenever their files change."""

    def __init__(self, chain: Path, key: Path) -> None:
        self._chain, self._key = chain, key
        self._lock = threading.Lock()  # gRPC asks from threads of its own.
        self._seen = self._read()
        self._context, self._configuration = self._load(*self._seen)

    def http_context(self) -> ssl.SSLContext:
        def choose(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
            self._renew()
            connection.context = self._context

        self._context.sni_callback = choose
        return self._context

    def grpc_credentials(self) -> grpc.ServerCredentials:
        given = self._configuration

        def if_changed() -> grpc.ServerCertificateConfiguration | None:
            nonlocal given
            self._renew()
            earlier, given = given, self._configuration
            return None if given is earlier else given

        return grpc.dynamic_ssl_server_credentials(given, if_changed)  # type: ignore[arg-type]

    def _renew(self) -> None:
        with self._lock:
            try:
                if (found := self._read()) != self._seen:
                    self._seen = found
                    self._context, self._configuration = self._load(*found)
                    _log.info("The renewed TLS certificate is in use")
            except InputError as error:
                _log.warning("The earlier TLS certificate stays in use: %s", error)

    def _read(self) -> tuple[bytes, bytes]:
        return _content(self._chain, "--tls-cert"), _content(self._key, "--tls-key")

    def _load(self, chain: bytes, key: bytes) -> tuple[ssl.SSLContext, grpc.ServerCertificateConfiguration]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        try:
            context.load_cert_chain(self._chain, self._key, _refuse_passphrase)
        except OSError as error:
            if getattr(error, "reason", None) == "KEY_VALUES_MISMATCH":
                raise InputError("--tls-key is not the key of the certificate in --tls-cert") from None
            raise InputError("--tls-cert must be a PEM certificate chain, and --tls-key its PEM private key") from None
        return context, grpc.ssl_server_certificate_configuration([(key, chain)])


def _content(path: Path, flag: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        # Without the path, which may be the key itself, given in place of its file's name.
        raise InputError(f"cannot read the file in {flag}: {error.strerror}") from None


def _refuse_passphrase() -> NoReturn:
    raise InputError("--tls-key has a passphrase; give a key without one")
