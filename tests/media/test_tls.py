import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256

from tallycam import TallycamError
from tallycam.media.addresses import CameraAddress
from tallycam.media.streams import receive_packets

PEM = serialization.Encoding.PEM


def certificate(path, name, ip=None, issuer=None, is_authority=False):
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    (signer, signer_key), now, day = issuer or (subject, key), datetime.now(UTC), timedelta(days=1)
    made = x509.CertificateBuilder(signer, subject, key.public_key(), 1, now - day, now + day)
    made = made.add_extension(x509.BasicConstraints(is_authority, None), True)
    if ip:
        made = made.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(ip))]), False)
    path.write_bytes(made.sign(signer_key, SHA256()).public_bytes(PEM))
    secret = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.with_suffix(".key").write_bytes(secret)
    return subject, key


@contextmanager
def camera(pem):
    """Yields its port and the requests that reach it, none of which it answers."""
    context, requests = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(pem, pem.with_suffix(".key"))

    def serve():
        with suppress(OSError):
            while plain := server.accept()[0]:
                with suppress(OSError), context.wrap_socket(plain, server_side=True) as secured:
                    requests.extend(filter(None, [secured.recv(4096)]))

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield server.getsockname()[1], requests
        with suppress(OSError):
            server.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("scheme", ["https", "rtsps"])
@pytest.mark.parametrize(
    ("shown", "saved", "trusted"),
    [
        ("own", None, False),
        ("own", "own", True),
        ("lookalike", "own", False),
        ("issued", "authority", True),
        ("for-another", "authority", False),
    ],
)
def test_only_a_trusted_camera_is_sent_a_request(tmp_path, scheme, shown, saved, trusted):
    authority = certificate(tmp_path / "authority", "Campus", is_authority=True)
    certificate(tmp_path / "issued", "gate", "127.0.0.1", authority)
    certificate(tmp_path / "for-another", "gate", "127.0.0.9", authority)
    for name in ("own", "lookalike"):
        certificate(tmp_path / name, "IP Camera")
    with camera(tmp_path / shown) as (port, requests), pytest.raises(TallycamError) as ended:
        next(
            receive_packets(
                CameraAddress.parse(f"{scheme}://127.0.0.1:{port}/", "ada", "secret", saved and tmp_path / saved), 30
            )
        )
    assert bool(requests) == trusted == ("not trusted" not in str(ended.value))


def test_a_file_that_is_no_certificate_is_named(tmp_path):
    (tmp_path / "gate.pem").write_text("hello")
    with pytest.raises(TallycamError, match=r"gate\.pem: is not a PEM certificate"):
        CameraAddress.parse("https://127.0.0.1/", certificate=tmp_path / "gate.pem")
