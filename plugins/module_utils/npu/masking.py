"""Takes what identifies a site out of tool output, and keeps its layout."""

from __future__ import annotations

import ipaddress
import re

_IPV4 = re.compile(r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?![\w.]*\w)", re.A)
_IPV6 = re.compile(r"(?<!\w)[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,7}(?![\w:]|\.\d)", re.I | re.A)
_MAC = re.compile(r"\b(?:[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5}|[0-9a-f]{4}(?:[.-][0-9a-f]{4}){2})\b", re.I)
_SERIAL = re.compile(r"^([^:\n]{0,200}(?:serial|\bsn\b|die id)[^:\n]{0,200}: *)(\S.*)$", re.I | re.M)
# LLDP prints a value on the line under its title.
_NAMED = re.compile(r"^((?:System Name|Port Description) TLV\s+)(\S.*)$", re.M)


class Masker:
    """The same address gets the same stand-in in every text, so that duplicates and gateways can still be seen."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def mask(self, text: str) -> str:
        text = _MAC.sub(lambda found: re.sub("[0-9a-fA-F]", "0", found.group()), text)
        text = _IPV6.sub(self._ipv6, _IPV4.sub(self._ipv4, text))
        for pattern in (_SERIAL, _NAMED):
            text = pattern.sub(lambda found: found.group(1) + "X" * len(found.group(2)), text)
        return text

    def _ipv4(self, found: re.Match[str]) -> str:
        line = found.string[found.string.rfind("\n", 0, found.start()) + 1 : found.start()]
        if found.group().startswith(("255.", "0.")) or re.search("version|npu-smi", line, re.I):
            return found.group()
        return str(ipaddress.IPv4Address("198.18.0.0") + self._number(found.group()))

    def _ipv6(self, found: re.Match[str]) -> str:
        try:
            ipaddress.IPv6Address(found.group())
        except ValueError:
            return found.group()  # a time of day, or a masked MAC
        return f"2001:db8::{self._number(found.group()):x}"

    def _number(self, address: str) -> int:
        return self._numbers.setdefault(address, len(self._numbers) + 1)
