"""Throwaway certificates, with the oddities of real clusters' ones."""

import base64
import ipaddress
import ssl
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


@dataclass
class Issued:
    certificate: x509.Certificate
    private: ec.EllipticCurvePrivateKey

    @property
    def pem(self):
        return self.certificate.public_bytes(serialization.Encoding.PEM).decode()

    def key(self, password=None):
        lock = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
        return self.private.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock
        ).decode()

    def serving(self, folder):
        """A server's context that also accepts client certificates of ROOT."""
        (file := folder / "serving.pem").write_text(self.pem + self.key())
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(file)
        context.load_verify_locations(cadata=ROOT.pem)
        context.verify_mode = ssl.CERT_OPTIONAL
        return context


def issue(name, by=None, *, names=(), addresses=(), authority=False):
    """Like those of old EKS clusters, it has no key identifiers, which Python 3.13 demands by default."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    draft = (
        x509.CertificateBuilder(
            by.certificate.subject if by else subject, subject, key.public_key(), x509.random_serial_number()
        )
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.BasicConstraints(ca=authority, path_length=None), critical=True)
    )
    if hosts := [*map(x509.DNSName, names), *(x509.IPAddress(ipaddress.ip_address(a)) for a in addresses)]:
        draft = draft.add_extension(x509.SubjectAlternativeName(hosts), critical=False)
    return Issued(draft.sign(by.private if by else key, hashes.SHA256()), key)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


ROOT = issue("root", authority=True)
SERVER = issue("server", ROOT, names=["localhost"], addresses=["127.0.0.1", "0.0.0.0"])
CLIENT = issue("carol", ROOT)
