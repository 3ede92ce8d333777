"""Where a host keeps MPI and CANN, and which network interface carries its address."""

from __future__ import annotations

import ipaddress
import re
import shlex
import struct
from dataclasses import dataclass, field

from ..base.text import clean

# Containers that we start keep their sshd's files and an ssh wrapper for mpirun here.
STATE_DIR = "/run/npuops"

# A non-interactive shell has read no profile. The node's driver must come before the stubs in CANN's devlib.
LOAD_CANN = r"""
for file in /usr/local/Ascend/cann/set_env.sh /usr/local/Ascend/ascend-toolkit/set_env.sh \
    "$HOME/Ascend/cann/set_env.sh" "$HOME/Ascend/ascend-toolkit/set_env.sh"; do
  if [ -z "$ASCEND_HOME_PATH" ] && [ -r "$file" ]; then . "$file" >/dev/null 2>&1; fi
done
for folder in /usr/local/Ascend/driver/lib64{,/common,/driver}; do
  [ -d "$folder" ] && export LD_LIBRARY_PATH="$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
"""

_PROBE = r"""
for candidate in "$mpirun" /usr/local/{mpich,openmpi}*/bin/"$mpirun" /usr/lib64/{mpich,openmpi}/bin/"$mpirun"; do
  found=$(command -v -- "$candidate") && break
done
if [ -n "$found" ]; then
  echo "npuops mpirun $found"
  case $found in /usr/local/*/bin/* | /usr/lib64/*)
    export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${found%/bin/*}/lib" ;;
  esac
  case $(timeout 20 "$found" --version 2>&1 </dev/null) in *"Open MPI"* | *OpenRTE*) echo "npuops open_mpi yes" ;; esac
fi
for folder in "$ASCEND_HOME_PATH" /usr/local/Ascend/{cann,ascend-toolkit/latest}; do
  if [ -d "$folder/tools/hccl_test/bin" ]; then echo "npuops bin_dir $folder/tools/hccl_test/bin"; break; fi
done
[ -x "$state/ssh" ] && echo "npuops ssh $state/ssh"
for name in $(compgen -e); do
  case $name in
    HCCL_TEST_USE_DEVS) ;;
    PATH | LD_LIBRARY_PATH | PYTHONPATH | TBE_IMPL_PATH | TOOLCHAIN_HOME | HCCL_* | ASCEND_*PATH | ASCEND_*HOME)
      echo "npuops env $name=${!name}" ;;
  esac
done
case $address in "" | *:*) ;; *[!0-9.]*) read -r address _ < <(timeout 5 getent ahostsv4 "$address") ;; esac
echo "npuops address $address"
ip -o address 2>/dev/null | while read -r _ name _ held _; do echo "npuops holds ${name%@*} ${held%/*}"; done
while read -r name network _ _ _ _ _ mask _; do echo "npuops route $name $network $mask"; done </proc/net/route
"""


@dataclass(frozen=True)
class Toolchain:
    mpirun: str | None = None  # None: not installed
    open_mpi: bool = False
    bin_dir: str | None = None  # None: hccl_test is looked up on PATH
    ssh: str | None = None
    interface: str | None = None
    env: dict[str, str] = field(default_factory=dict)


def probe_script(mpirun: str, address: str) -> str:
    settings = f"mpirun={shlex.quote(mpirun)} address={shlex.quote(address)} state={STATE_DIR}"
    return settings + LOAD_CANN + _PROBE


def parse_probe(output: str, bin_dir: str | None = None) -> Toolchain:
    facts: dict[str, list[str]] = {}
    for key, value in re.findall(r"^npuops (\w+) (.*)$", clean(output), re.M):
        facts.setdefault(key, []).append(value)
    first = {key: values[0] for key, values in facts.items()}
    return Toolchain(
        mpirun=first.get("mpirun"),
        open_mpi="open_mpi" in first,
        bin_dir=bin_dir or first.get("bin_dir"),
        ssh=first.get("ssh"),
        interface=_interface(first.get("address", ""), facts.get("holds", []), facts.get("route", [])),
        env=dict(map(_variable, facts.get("env", []))),
    )


def _variable(line: str) -> tuple[str, str]:
    name, _separator, value = line.partition("=")
    return name, ":".join(dict.fromkeys(value.split(":"))) if name.endswith("PATH") else value


def _interface(address: str, holders: list[str], routes: list[str]) -> str | None:
    """The interface that holds the address or, in an image without `ip`, the one with the narrowest route to it."""
    for holder in holders:
        name, _separator, held = holder.partition(" ")
        if held == address:
            return None if name == "lo" else name
    try:
        wanted = ipaddress.IPv4Address(address)
    except ValueError:
        return None
    if wanted.is_loopback:
        return None
    # The kernel prints addresses as little-endian words on both architectures that carry NPUs.
    number = struct.unpack("<I", wanted.packed)[0]
    matches = []
    for name, network, mask in re.findall(r"^(\S+) ([0-9A-F]{8}) ([0-9A-F]{8})$", "\n".join(routes), re.M):
        if number & int(mask, 16) == int(network, 16):
            matches.append((bin(int(mask, 16)).count("1"), name))
    return max(matches, key=lambda match: match[0])[1] if matches else None
