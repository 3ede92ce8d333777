"""How the playbook was started, as far as that can be shown."""

from __future__ import annotations

import getpass
import os
import re
import shlex
import socket
from pathlib import Path

from ansible import context

# Other variables may hold a secret. Those that choose nodes are set anew for each command.
_SHOWN = re.compile(r"@\S+|(?:hccl_bench_(?!known_good|hosts|env|burn_in)\w+=[\w./:,+-]+ *)+")


def inventory_sources() -> list[str]:
    return [_shortest(source) for source in context.CLIARGS.get("inventory") or ()]


def repeatable_arguments() -> list[str]:
    arguments = [word for source in inventory_sources() for word in ("-i", source)]
    for given in filter(_SHOWN.fullmatch, context.CLIARGS.get("extra_vars") or ()):
        arguments += ["-e", given]
    return arguments + ["--become"] * bool(context.CLIARGS.get("become"))


def playbook_command(playbook: str, *more: str) -> str:
    return shlex.join(["ansible-playbook", f"npuops.ascend.{playbook}", *repeatable_arguments(), *more])


def who_runs_it() -> str:
    try:
        return f"{getpass.getuser()}@{socket.gethostname()}"
    except (KeyError, OSError):  # a container may run under a number that has no name
        return socket.gethostname()


def _shortest(path: str) -> str:
    return os.path.relpath(path) if Path(path).is_relative_to(Path.cwd()) else path
