# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  device_dir:
    description: The host's folder with C(davinciN) and the management devices.
    type: path
    default: /dev
  driver_dir:
    description: The host's folder with the Ascend driver.
    type: path
    default: /usr/local/Ascend/driver
  npu_smi:
    description: The host's C(npu-smi). By default the one on PATH, in C(/usr/local/bin) or in C(/usr/local/sbin).
    type: path
  hccn_conf:
    description: The host's file of RoCE addresses. By default C(/etc/hccn.conf), if it exists.
    type: path
"""
