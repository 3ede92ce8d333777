"""Runs a module as Ansible does."""

# As under async and delegate_to. What a module writes to the host's log goes to stderr instead.
RUN = """
import runpy, sys, syslog
sys.modules["systemd"] = None
syslog.syslog = lambda _level, message: print(message, file=sys.stderr)
runpy.run_module("ansible_collections.npuops.ascend.plugins.modules." + sys.argv.pop(1), run_name="__main__")
"""
