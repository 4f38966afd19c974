"""A self-signed certificate, for a site that has no other. Browsers warn of it once."""

import ipaddress
from collections.abc import Collection
from datetime import timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from tallycam.errors import TallycamError
from tallycam.files import atomic_write
from tallycam.store.rows import now

_LIFETIME = timedelta(days=800)  # Apple's devices refuse more than 825.
_RENEW_BEFORE = timedelta(days=30)


def ensure_certificate(folder: Path, names: Collection[str]) -> tuple[Path, str]:
    """The file with the key and the certificate, and the SHA-256 fingerprint that browsers will show."""
    path, required_names = folder / "tls.pem", {_general_name(name) for name in names}
    try:
        certificate = x509.load_pem_x509_certificate(path.read_bytes())
        certificate_names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        if not required_names <= set(certificate_names) or certificate.not_valid_after_utc < now() + _RENEW_BEFORE:
            certificate = _create_certificate(path, required_names)
    except (OSError, ValueError, x509.ExtensionNotFound):
        certificate = _create_certificate(path, required_names)
    return path, certificate.fingerprint(hashes.SHA256()).hex(":").upper()


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        if not name.isascii():
            raise TallycamError(f"Write the name {name} in its ASCII form, which begins with xn--.") from None
        return x509.DNSName(name)


def _create_certificate(path: Path, names: Collection[x509.GeneralName]) -> x509.Certificate:
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Tallycam")])
    valid_from = now() - timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(valid_from)
        .not_valid_after(valid_from + _LIFETIME)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    key_pem = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    with atomic_write(path) as draft:
        draft.touch(0o600)
        draft.write_bytes(key_pem + certificate.public_bytes(pem))
    return certificate
