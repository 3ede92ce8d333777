# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  skip:
    description: Names of checks that are reported as not checked, and do not count for the verdict.
    type: list
    elements: str
    default: []
notes:
  - The task does not fail when a check does. Test RV(verdict), or use the role C(verify_job).
"""
