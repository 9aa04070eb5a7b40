"""Credentials from the files that the settings name."""

import ssl
from pathlib import Path

import grpc

from proctor.errors import BadInput
from proctor.settings import Tls


def for_server(tls: Tls) -> grpc.ServerCredentials | None:
    if not (tls.certificate or tls.key):
        return None
    if not (tls.certificate and tls.key):
        raise BadInput("TLS needs both PROCTOR_TLS_CERT and PROCTOR_TLS_KEY")
    pair = _read(tls.key, "PROCTOR_TLS_KEY"), _read(tls.certificate, "PROCTOR_TLS_CERT")
    try:  # gRPC would only say that it cannot listen
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(tls.certificate, tls.key, "")
    except ssl.SSLError as error:
        raise BadInput(
            "PROCTOR_TLS_CERT and PROCTOR_TLS_KEY must be a certificate and its own key, "
            "in PEM and with no passphrase"
        ) from error
    return grpc.ssl_server_credentials([pair])


def for_client(tls: Tls) -> grpc.ChannelCredentials | None:
    """Without `PROCTOR_TLS_CA`, services trust the certificate that they share."""
    if tls.authority == "system":
        bundle = ssl.get_default_verify_paths().cafile
        return grpc.ssl_channel_credentials(_read(bundle, "SSL_CERT_FILE") if bundle else None)
    if tls.authority:
        return grpc.ssl_channel_credentials(_read(tls.authority, "PROCTOR_TLS_CA"))
    if tls.certificate:
        return grpc.ssl_channel_credentials(_read(tls.certificate, "PROCTOR_TLS_CERT"))
    return None


def _read(path: str, variable: str) -> bytes:
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {variable}, {path}: {error.strerror}") from error
    if b"-----BEGIN" not in data:
        raise BadInput(f"{variable}, {path}, is not a PEM file")
    return data
