"""Runs one of our modules in this interpreter: `on_python37.py <module>`, with its checked options on stdin.

Recent ansible-core cannot be imported by Python 3.7, so the little that modules use of it is replaced here. The tests
of the Docker SDK run it in their own interpreter, which has that.
"""

import importlib.util
import json
import sys
import types


class AnsibleModule:
    def __init__(self, **_rules):
        self.params, self.check_mode = json.load(sys.stdin)
        self.no_log_values = set()

    def warn(self, message):
        print(message, file=sys.stderr)

    def exit_json(self, **result):
        print(json.dumps(result))
        sys.exit()

    def fail_json(self, **result):
        AnsibleModule.exit_json(self, failed=True, **result)


if __name__ == "__main__":
    assert (sys.version_info[:2] == (3, 7)) != bool(importlib.util.find_spec("docker"))
    basic = sys.modules["ansible.module_utils.basic"] = types.ModuleType("basic")
    basic.AnsibleModule, basic.env_fallback, basic.missing_required_lib = AnsibleModule, None, str
    converters = sys.modules["ansible.module_utils.common.text.converters"] = types.ModuleType("converters")
    converters.to_text = lambda raw, errors: raw.decode("utf-8", errors)
    for name in sys.argv[1:]:
        module = importlib.import_module("ansible_collections.npuops.ascend.plugins.modules." + name)
    module.main()
