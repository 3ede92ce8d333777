# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    # For a module that brings something to a state.
    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Can predict its change without making it.
    support: full
  diff_mode:
    description: Shows what changes when run with C(--diff).
    support: full
  idempotent:
    description: A second run with the same options changes nothing.
    support: full
"""

    # For a module that only reads or measures.
    READING = r"""
options: {}
attributes:
  check_mode:
    description: Can run in check mode, in which it changes nothing.
    support: full
  diff_mode:
    description: Shows what changes when run with C(--diff).
    support: N/A
    details: It leaves nothing changed.
  idempotent:
    description: A second run with the same options changes nothing.
    support: full
"""
