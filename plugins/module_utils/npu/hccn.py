"""Reads what hccn_tool says about a RoCE port. Its exit codes mean little, so only the text counts."""

from __future__ import annotations

import re
from typing import Any, Callable

from ..base.text import clean
from .smi import parse_fields

PORT_KEYS = ("address", "netmask", "gateway", "link", "net_health", "tls", "lldp", "optics", "counters")
_ADDRESS = r"([0-9A-Fa-f]*[.:][0-9A-Fa-f.:]+)"
_NOT_SET = re.compile(r"no \w+ was preset")
_LLDP_FIELDS = {"Chassis ID": "chassis_id", "Port ID": "port_id", "System Name": "system_name"}


def parse_item(item: str, output: str) -> dict[str, Any]:
    """The port's keys from `hccn_tool -i N -<item> -g`. Empty if the output does not hold them."""
    return _READERS[item](clean(output))


def parse_ipv6(output: str) -> dict[str, Any]:
    """From `-ip -inet6 -g`. The prefix length stands in for the netmask."""
    found = _find(clean(output), address=rf"ipv6_address *: *{_ADDRESS}", netmask=r"prefix_length *: *([0-9]{1,3})")
    return found if found.get("address", "::") != "::" else {}


def parse_port_table(output: str) -> list[dict[str, Any]]:
    """The ports of one Ascend 950 chip, from `hccn_tool -g -dev_info -i N`."""
    rows = re.findall(r"^\| *([0-9]{1,3}) *\| *([0-9]{1,3}) *\|[^|\n]*\| *(\w+) *\| *(\w+) *\|", clean(output), re.M)
    return [{"die": int(die), "port": int(port), "type": kind, "link": link} for die, port, kind, link in rows]


def parse_hccn_conf(text: str) -> dict[int, dict[str, str]]:
    """The configured address, netmask and gateway, by physical id."""
    ports: dict[int, dict[str, str]] = {}
    for name, value in parse_fields(text, "=").items():
        match = re.fullmatch(r"(address|netmask|gateway)_([0-9]{1,4})", name)
        if match:
            ports.setdefault(int(match.group(2)), {})[match.group(1)] = value.partition("#")[0].strip(" \t'\"")
    return ports


def _find(text: str, **patterns: str) -> dict[str, Any]:
    matches = {key: re.search(pattern, text) for key, pattern in patterns.items()}
    return {key: match.group(1).strip() for key, match in matches.items() if match}


def _ip(text: str) -> dict[str, Any]:
    if _NOT_SET.search(text):
        return {"address": "", "netmask": ""}
    return _find(text, address=rf"ipaddr *: *{_ADDRESS}", netmask=rf"netmask *: *{_ADDRESS}")


def _gateway(text: str) -> dict[str, Any]:
    return {"gateway": ""} if _NOT_SET.search(text) else _find(text, gateway=rf"gateway *: *{_ADDRESS}")


def _tls(text: str) -> dict[str, Any]:
    return {key: value == "1" for key, value in _find(text, tls=r"tls switch\[([01])\]").items()}


def _lldp(text: str) -> dict[str, Any]:
    neighbour = dict.fromkeys(_LLDP_FIELDS.values())
    for title, value in re.findall(r"^ *(Chassis ID|Port ID|System Name) TLV\s*?\n[ \t]+(\S.*)", text, re.M):
        neighbour[_LLDP_FIELDS[title]] = re.sub(r"^(MAC|Ifname|Local): *", "", value).strip()
    neighbour["port_id"] = neighbour["port_id"] or _find(text, port=r"Ifname: *(\S+)").get("port")
    # A port whose switch sends no LLDP has no neighbour, which is no error.
    return {"lldp": neighbour} if any(neighbour.values()) or "TLV" in text or not text.strip() else {}


def _optics(text: str) -> dict[str, Any]:
    fields = parse_fields(text)
    if "present" not in fields:
        return {}
    number = r" *: *(-?[0-9]{1,9}(?:\.[0-9]{1,9})?) *"
    temperature = re.search(rf"temperature{number}C", text)
    optics = {
        "present": fields["present"] == "present",
        "vendor": fields.get("vendor name"),
        "part_number": fields.get("vendor part number"),
        "temperature_c": float(temperature.group(1)) if temperature else None,
        "tx_power_mw": [float(lane) for lane in re.findall(rf"Tx Power[0-9]{number}mW", text)],
        "rx_power_mw": [float(lane) for lane in re.findall(rf"Rx Power[0-9]{number}mW", text)],
    }
    return {"optics": optics}


def _counters(text: str) -> dict[str, Any]:
    counters = re.findall(r"^[ \t]*((?:mac|roce|nic)_\w+) *: *([0-9]{1,20})[ \t]*$", text, re.M)
    return {"counters": {name: int(value) for name, value in counters}} if counters else {}


_READERS: dict[str, Callable[[str], dict[str, Any]]] = {
    "link": lambda text: _find(text, link=r"link status *: *([A-Za-z]+)"),
    "ip": _ip,
    "tls": _tls,
    "gateway": _gateway,
    "stat": _counters,
    "lldp": _lldp,
    "net_health": lambda text: _find(text, net_health=r"net health status *: *([A-Za-z][A-Za-z ]*)"),
    "optical": _optics,
}
ITEMS = tuple(_READERS)
