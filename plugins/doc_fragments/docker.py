# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
requirements:
  - on the host, the Docker SDK for Python 5.0 or later, or else the C(docker) command 17.06 or later
  - the C(docker) command for an C(ssh://) address or a Docker context
options:
  docker_host:
    description: The engine's address as the host sees it. By default C(DOCKER_HOST), or the docker command's own.
    type: str
    # fallback: DOCKER_HOST
  tls:
    description: Use TLS without verifying the engine. Also C(DOCKER_TLS).
    type: bool
    default: false
    # fallback: DOCKER_TLS
  validate_certs:
    description: Use TLS and verify the engine. Also C(DOCKER_TLS_VERIFY).
    type: bool
    default: false
    # fallback: DOCKER_TLS_VERIFY
  ca_path:
    description: The CA certificate. By default the one under C(DOCKER_CERT_PATH).
    type: path
  client_cert:
    description: The client's certificate.
    type: path
  client_key:
    description: The client's key.
    type: path
  timeout:
    description: Seconds to wait for one answer of the engine. Also C(DOCKER_TIMEOUT).
    type: int
    default: 120
    # fallback: DOCKER_TIMEOUT
"""
