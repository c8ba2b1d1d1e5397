"""The hosts in URLs and in network grants, each in one spelling."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ..errors import ModuleError, PermissionDenied

if TYPE_CHECKING:
    from ipaddress import IPv4Address, IPv6Address

_PORTS = {"http": 80, "https": 443}


def endpoint(url: str) -> tuple[str, int]:
    """The host and port of a URL. What two parsers might read differently is refused."""
    from urllib.parse import urlsplit

    try:
        parts = urlsplit(url)
        if parts.scheme not in _PORTS or not parts.hostname:
            raise ValueError("write one that starts with https:// or http:// and a host")
        if re.search(r"[\x00-\x1f\x7f]|^\s", url) or re.search(r"[\\\s]", parts.netloc):
            raise ValueError("it holds a line break, a stray space or a control character")
        return spelling(parts.hostname), _PORTS[parts.scheme] if parts.port is None else parts.port
    except ValueError as error:
        shown = re.sub(r"[^/]*@|(?<=\?).*", "…", url[:1000], flags=re.DOTALL)  # These parts often hold a key.
        raise ModuleError(f"{shown[:100]!r} is not a URL: {error}", retry=False) from None


def read_grant(grant: str) -> tuple[str, int | None]:
    from urllib.parse import urlsplit

    if grant == "*":
        return grant, None
    try:
        bare_ipv6 = grant.count(":") > 1 and "[" not in grant and "/" not in grant
        parts = urlsplit(grant if "://" in grant else f"//[{grant}]" if bare_ipv6 else f"//{grant}")
        name = parts.hostname or ""
        if parts.path.strip("/") or parts.query or "@" in parts.netloc:
            raise ValueError
        host = "*." + spelling(name[2:]) if name.startswith("*.") else spelling(name)
        return host, _PORTS.get(parts.scheme) if parts.port is None else parts.port
    except ValueError:
        raise ValueError(f"a network grant is a host, host:port, *.domain or *, not {grant!r}") from None


def spelling(name: str) -> str:
    """One spelling for each host."""
    name = (name if name.isascii() else name.encode("idna").decode()).lower().removesuffix(".")
    if (address := address_of(name)) is not None:
        return str(address)
    if len(name) > 253 or not re.fullmatch(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*", name):
        raise ValueError("its host is neither a name nor an address")
    return name


def address_of(host: str) -> IPv4Address | IPv6Address | None:
    """The address that a host spells, in any of the forms that a resolver takes (`127.1`, `0x7f000001`)."""
    if ":" not in host and not re.fullmatch(r"[0-9][0-9a-fx.]*", host):
        return None
    import ipaddress
    import socket

    try:
        address = ipaddress.ip_address(host if ":" in host else socket.inet_aton(host))
    except (ValueError, OSError):
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_public(address: IPv4Address | IPv6Address) -> bool:
    from ipaddress import IPv4Address, IPv6Network

    if not isinstance(address, IPv4Address):
        if address in IPv6Network("64:ff9b::/96"):  # a gateway passes these on to the IPv4 address at their end
            return is_public(IPv4Address(address.packed[-4:]))
        if address.sixtofour or address.is_site_local:
            return False
    return address.is_global and not address.is_multicast and not address.is_reserved


def denial(host: str, port: int, reason: str = "") -> PermissionDenied:
    grant = (f"[{host}]" if ":" in host else host) + ("" if port in _PORTS.values() else f":{port}")
    return PermissionDenied(f"the plan may not connect to {grant}{reason}; to allow it, pass --allow-net {grant}")
