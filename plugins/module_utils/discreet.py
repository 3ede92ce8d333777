"""Hides secrets that are only part of an option, which `no_log` cannot: one variable, or the password in a URL."""

from __future__ import annotations

import re
from typing import Any, Mapping

from ansible.module_utils.basic import AnsibleModule

from .values import is_secret

try:
    from ansible.module_utils.secrets import register_secrets
except ImportError:  # an Ansible that still goes by `no_log_values`
    register_secrets = None

_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@")
_URL_OPTIONS = ("proxy", "package_mirror")


def secrets_in(options: Mapping[str, Any]) -> set[str]:
    env = options["env"] if isinstance(options.get("env"), Mapping) else {}
    texts = [str(value) for value in (*env.values(), *map(options.get, _URL_OPTIONS))]
    named = {str(value) for name, value in env.items() if value and is_secret(str(name))}
    return named | {password for text in texts for password in _URL_PASSWORD.findall(text)}


class DiscreetModule(AnsibleModule):
    """AnsibleModule's constructor already writes the options to the host's syslog, and echoes them if one is wrong."""

    def _log_invocation(self) -> None:
        self._hide_secrets()
        super()._log_invocation()

    def fail_json(self, msg: str, **result: Any) -> Any:
        self._hide_secrets()
        super().fail_json(msg=msg, **result)

    def _hide_secrets(self) -> None:
        hide = register_secrets or self.no_log_values.update
        hide(secrets_in(getattr(self, "params", {})))
