"""An AnsibleModule that hides secrets which are only part of an option. `no_log` hides all of an option or nothing."""

from __future__ import annotations

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .secret.known import secrets_in
from .secret.masking import masked

# Given as text, these may hold a secret in any spelling that YAML allows.
_DOCUMENTS = ("definition", "kubeconfig", "env", "pod_template")


class RedactingModule(AnsibleModule):
    """AnsibleModule writes the options to the host's syslog, echoes a wrong one, and returns them all for -vvv."""

    params: dict[str, Any]

    def exit_json(self, **result: Any) -> Any:
        super().exit_json(**result, invocation={"module_args": self._shown_options()})

    def fail_json(self, msg: str, **result: Any) -> Any:
        msg = masked(msg, secrets_in(getattr(self, "params", {})))
        super().fail_json(msg=msg, **result, invocation={"module_args": self._shown_options()})

    def _log_invocation(self) -> None:
        given, self.params = self.params, self._shown_options()
        try:
            super()._log_invocation()
        finally:
            self.params = given

    def _shown_options(self) -> dict[str, Any]:
        options = dict(getattr(self, "params", {}))
        secrets = secrets_in(options)
        for name in _DOCUMENTS:
            if isinstance(options.get(name), str) and any(sign in options[name] for sign in ":="):
                options[name] = "(not shown)"
        return masked(options, secrets)
