"""Works out a route: the server's URL, and the proxy that the kubeconfig or the environment chooses."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Final

from yarl import URL

from spark_kueue.kube.kubeconfig.entries import Cluster
from spark_kueue.kube.kubeconfig.errors import CredentialsError

_WEB: Final = ("http", "https")


@dataclass(frozen=True, slots=True)
class Route:
    url: URL
    proxy: URL | None = field(default=None, repr=False)  # It may hold a password.


def route_to_cluster(cluster: Cluster) -> Route:
    url = web_url(_with_scheme(cluster.server), "server").with_query(None).with_fragment(None)
    if cluster.proxy_url:
        return Route(url, _parse(cluster.proxy_url, "proxy-url", (*_WEB, "socks5")))
    return route_to(url)


def route_to(url: URL) -> Route:
    """Applies `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` by the rules of Go's `httpproxy` package."""
    variable = f"{url.scheme.upper()}_PROXY"
    proxy = _variable(variable)
    if not proxy or _is_direct(url):
        return Route(url)
    return Route(url, _parse(_with_scheme(proxy), variable, (*_WEB, "socks5", "socks5h")))


def web_url(text: str, field: str) -> URL:
    url = _parse(text, field, _WEB)
    if url.user or url.password:
        raise CredentialsError(f"{field} must not hold a user name or a password")
    return url


def _parse(text: str, field: str, schemes: tuple[str, ...]) -> URL:
    with suppress(ValueError):
        url = URL(text)
        if url.scheme in schemes and url.host and url.explicit_port != 0:
            return url
    raise CredentialsError(f"{field} is not a URL with a host and one of the schemes {', '.join(schemes)}")


def _with_scheme(address: str) -> str:
    return address if "://" in address else f"http://{address}"


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_direct(url: URL) -> bool:
    host = url.raw_host or ""
    address = _address(host)
    if host == "localhost" or (address and address.is_loopback):
        return True
    rules = (rule.strip() for rule in _variable("NO_PROXY").lower().split(","))
    return any(_matches(rule, host, str(url.port)) for rule in rules if rule)


def _matches(rule: str, host: str, port: str) -> bool:
    """Whether one entry of `NO_PROXY` covers the host. It makes no DNS query."""
    address = _address(host)
    if rule == "*":
        return True
    if "/" in rule:
        try:
            return address is not None and address in ip_network(rule, strict=False)
        except ValueError:
            return False
    if ":" in rule and not _address(rule):
        rule, _, only_port = rule.rpartition(":")
        if only_port not in ("", port):
            return False
    if address:
        return address == _address(rule.strip("[]"))
    if rule.startswith((".", "*.")):
        return host.endswith(rule.removeprefix("*"))
    return bool(rule) and f".{host}".endswith(f".{rule}")


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
