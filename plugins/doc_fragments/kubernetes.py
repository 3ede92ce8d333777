# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  kubeconfig:
    description:
      - Path of a kubeconfig, or its content as a dictionary. Also read from E(K8S_AUTH_KUBECONFIG).
      - Without it and O(host), E(KUBECONFIG) or C(~/.kube/config) is used, or else the pod's own service account.
    type: raw
    # fallback: K8S_AUTH_KUBECONFIG
  context:
    description: Context in the kubeconfig. Also read from E(K8S_AUTH_CONTEXT).
    type: str
    # fallback: K8S_AUTH_CONTEXT
  host:
    description: Address of the API server. Also read from E(K8S_AUTH_HOST).
    type: str
    # fallback: K8S_AUTH_HOST
  api_key:
    description: Bearer token. Also read from E(K8S_AUTH_API_KEY).
    type: str
    # fallback: K8S_AUTH_API_KEY
    # no_log: true
  ca_cert:
    description: Certificate of the authority that signed the server's. Also read from E(K8S_AUTH_SSL_CA_CERT).
    type: path
    # fallback: K8S_AUTH_SSL_CA_CERT
  client_cert:
    description: Client certificate. Also read from E(K8S_AUTH_CERT_FILE).
    type: path
    # fallback: K8S_AUTH_CERT_FILE
  client_key:
    description: Key of the client certificate. Also read from E(K8S_AUTH_KEY_FILE).
    type: path
    # fallback: K8S_AUTH_KEY_FILE
    # no_log: false
  validate_certs:
    description: Whether to verify the server's certificate. Also read from E(K8S_AUTH_VERIFY_SSL).
    type: bool
    # fallback: K8S_AUTH_VERIFY_SSL
  proxy:
    description:
      - HTTP proxy for the API server, which may hold a login. Also read from E(K8S_AUTH_PROXY).
      - By default the kubeconfig's C(proxy-url), or else E(HTTPS_PROXY).
    type: str
    # fallback: K8S_AUTH_PROXY
  no_proxy:
    description:
      - Hosts and networks to reach without a proxy, separated by commas. Also read from E(K8S_AUTH_NO_PROXY).
      - By default E(NO_PROXY), which does not apply to a C(proxy-url).
    type: str
    # fallback: K8S_AUTH_NO_PROXY
requirements:
  - kubernetes >= 28.1
  - charset-normalizer
  - pyyaml
notes:
  - Cluster requests are made by the Python that runs Ansible, whichever host the task is for. Use C(run_once) in a play
    of many hosts, or C(delegate_to) to make them from another machine.
"""
