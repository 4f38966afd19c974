"""Checking a camera's TLS certificate. FFmpeg does so only on request, and gives no reason when the check fails."""

import socket
import ssl
from contextlib import suppress
from urllib.parse import urlsplit

from tallycam.errors import file_errors
from tallycam.media.addresses import CameraAddress
from tallycam.messages import Hint, Message

_TLS_PORTS = {"https": 443, "rtsps": 322}


def tls_options(address: CameraAddress, timeout_s: float) -> dict[str, str]:
    """Return FFmpeg's options. Plain addresses need them too, since one may redirect."""
    # FFmpeg's default path to the certificate authorities is that of the machine that built it.
    authorities = address.certificate or ssl.get_default_verify_paths().cafile
    options = {"tls_verify": "1"} | ({"ca_file": str(authorities)} if authorities else {})
    if name := _name_in_own_certificate(address, timeout_s):
        options["verifyhost"] = name
    return options


def explain_certificate_error(address: CameraAddress, timeout_s: float) -> str | None:
    """What is wrong with the camera's certificate, if that is why it could not be opened."""
    if not _uses_tls(address):
        return None
    try:
        context = ssl.create_default_context(cafile=address.certificate)
        context.check_hostname = not _name_in_own_certificate(address, timeout_s)
        _fetch_certificate(address, context, timeout_s)
    except ssl.SSLCertVerificationError as error:
        return Message(
            f"has a certificate that is not trusted ({error.verify_message.rstrip('.')}).",
            Hint(
                cli="Save the camera's own, or its authority's, as a PEM file and give that as its `certificate`",
                web="Ask whoever runs the server to add the camera's certificate",
            ),
        )
    except OSError:
        pass
    return None


def _name_in_own_certificate(address: CameraAddress, timeout_s: float) -> str | None:
    """Return the host name in the camera's certificate, if that is the certificate that the user saved.

    Such a certificate is trusted whatever name it holds, which is seldom the camera's address.
    """
    if address.certificate is None or not _uses_tls(address):
        return None
    from cryptography import x509

    with file_errors(address.certificate, "read"):
        saved_pem = address.certificate.read_bytes()
    unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
    with suppress(OSError, ValueError):
        certificate = x509.load_der_x509_certificate(_fetch_certificate(address, unchecked, timeout_s))
        if certificate in x509.load_pem_x509_certificates(saved_pem):
            names = [
                attribute.value for attribute in certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
            ]
            with suppress(x509.ExtensionNotFound):
                alternatives = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
                names = [
                    *alternatives.get_values_for_type(x509.DNSName),
                    *map(str, alternatives.get_values_for_type(x509.IPAddress)),
                    *names,
                ]
            return next(map(str, names), None)
    return None


def _uses_tls(address: CameraAddress) -> bool:
    return urlsplit(address.redacted).scheme in _TLS_PORTS


def _fetch_certificate(address: CameraAddress, context: ssl.SSLContext, timeout_s: float) -> bytes:
    """Only the TLS handshake is made, so no password is sent."""
    parts = urlsplit(address.redacted)
    with (
        socket.create_connection((parts.hostname, parts.port or _TLS_PORTS[parts.scheme]), timeout_s) as plain,
        context.wrap_socket(plain, server_hostname=parts.hostname) as secured,
    ):
        return secured.getpeercert(binary_form=True) or b""
