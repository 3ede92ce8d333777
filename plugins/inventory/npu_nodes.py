# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: npu_nodes
short_description: The NPU nodes of a Kubernetes cluster
version_added: 1.0.0
description:
  - Reads a file whose name ends in C(npu_nodes.yml) or C(npu_nodes.yaml), and fills the group C(npu_nodes) with every
    node that offers Ascend NPUs or is labelled as having them.
  - Adds the groups C(model_<model>), C(arch_<architecture>), C(leaf_<leaf>), C(super_pod_<id>) and C(health_<health>).
  - Sets C(ansible_host), C(npu_node_name), C(npu_model), C(npu_architecture), C(npu_leaf), C(npu_health), C(npu_count),
    C(npu_allocatable) and C(npu_labels) on each host, and C(npu_super_pod) and C(npu_serial) where they are known.
  - A node's leaf switch comes from O(leaf_label), or else from MindCluster's table of switches, or else from Volcano's
    HyperNodes.
  - Health is V(down) for a node that is not ready, V(degraded) for one that holds NPUs back, has a fault
    in its switch or server, or is quarantined, V(cordoned), or else V(healthy).
    It is the cluster's own view, and no test result.
  - The path of the kubeconfig and the context go into C(npu_kubeconfig) and C(npu_context), so that the collection's
    roles work on the same cluster. The other connection options serve this plugin alone.
author: npuops (@npuops)
extends_documentation_fragment:
  - npuops.ascend.kubernetes
  - ansible.builtin.constructed
  - ansible.builtin.inventory_cache
options:
  plugin:
    description: Marks the file as this plugin's.
    type: str
    required: true
    choices: [npuops.ascend.npu_nodes]
  label_selector:
    description: Only nodes that match this Kubernetes label selector.
    type: str
  leaf_label:
    description: The node label that names a node's leaf switch.
    type: str
    default: npuops.ascend/leaf
  resource:
    description: The name under which the nodes offer their NPUs, if the site has its own. Sets C(npu_resource).
    type: str
"""

EXAMPLES = r"""
# inventories/cluster/npu_nodes.yml
plugin: npuops.ascend.npu_nodes
leaf_label: example.com/tor
compose:
  ansible_user: "'root'"
keyed_groups:
  - key: npu_labels['topology.kubernetes.io/zone'] | default('none')
    prefix: zone
"""

import os
import re
from typing import Any

from ansible.errors import AnsibleParserError
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable, Constructable

from ..module_utils.base.argument_specs import KUBERNETES_OPTIONS
from ..module_utils.base.errors import NpuOpsError
from ..module_utils.kube.connection import client_for
from ..module_utils.kube.resources import NODES
from ..module_utils.nodes.faults import NodeFault
from ..module_utils.nodes.hardware_labels import architecture_of
from ..module_utils.nodes.node import NpuNode
from ..module_utils.nodes.quarantine import FAULTY
from ..module_utils.npu.resource_names import require_card_resource
from ..module_utils.workflows.node_records import Place, read_node_records, read_places
from ..plugin_utils.controller.action import plain_arguments

GROUP = "npu_nodes"
_GROUPED_BY = {
    "model": "npu_model",
    "arch": "npu_architecture",
    "leaf": "npu_leaf",
    "super_pod": "npu_super_pod",
    "health": "npu_health",
}


class InventoryModule(BaseInventoryPlugin, Constructable, Cacheable):
    NAME = "npuops.ascend.npu_nodes"

    def verify_file(self, path: str) -> bool:
        return super().verify_file(path) and path.endswith(("npu_nodes.yml", "npu_nodes.yaml"))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        self._read_config_data(path)
        connection = self._connection_options()
        key, caching = self.get_cache_key(path), self.get_option("cache")
        hosts = self._cache.get(key) if caching and cache else None
        if hosts is None:
            hosts = self._read_hosts(connection)
            if caching:
                self._cache[key] = hosts

        inventory.add_group(GROUP)
        for option in ("kubeconfig", "context"):
            if isinstance(connection[option], str):
                inventory.set_variable(GROUP, f"npu_{option}", connection[option])
        if self.get_option("resource"):
            inventory.set_variable(GROUP, "npu_resource", self.get_option("resource"))
        for variables in hosts:
            self._add(variables["npu_node_name"], variables)

    def _connection_options(self) -> dict[str, Any]:
        """Through the modules' own rules, so that the same environment variables apply."""
        given = plain_arguments({option: self.get_option(option) for option in KUBERNETES_OPTIONS})
        options = ArgumentSpecValidator(KUBERNETES_OPTIONS).validate(given).validated_parameters
        if isinstance(options["kubeconfig"], str):
            options["kubeconfig"] = os.path.abspath(os.path.expanduser(options["kubeconfig"]))
        return options

    def _read_hosts(self, connection: dict[str, Any]) -> list[dict[str, Any]]:
        selector, resource = self.get_option("label_selector") or "", self.get_option("resource")
        try:
            require_card_resource(resource)
            client = client_for(connection)
            listed = client.list(NODES, keep=lambda node: NpuNode.from_object(node, resource), labelSelector=selector)
            nodes = [node for node in listed if node.has_npus]
            records = read_node_records(client)
            places = read_places(client, records, nodes, self.get_option("leaf_label"))
        except NpuOpsError as error:
            raise AnsibleParserError(str(error)) from None
        return [_variables(node, places[node.name], records.faults_of(node.name)) for node in nodes]

    def _add(self, name: str, variables: dict[str, Any]) -> None:
        self.inventory.add_host(name, GROUP)
        for variable, value in variables.items():
            self.inventory.set_variable(name, variable, value)
        strict = self.get_option("strict")
        self._set_composite_vars(self.get_option("compose"), variables, name, strict)
        variables = self.inventory.get_host(name).vars  # `compose` may have set npu_leaf
        for prefix, variable in _GROUPED_BY.items():
            if variable in variables:
                self.inventory.add_host(
                    name, self.inventory.add_group(re.sub(r"\W", "_", f"{prefix}_{variables[variable]}"))
                )
        self._add_host_to_composed_groups(self.get_option("groups"), variables, name, strict)
        self._add_host_to_keyed_groups(self.get_option("keyed_groups"), variables, name, strict)


def _variables(node: NpuNode, place: Place, faults: list[NodeFault]) -> dict[str, Any]:
    variables = {
        "ansible_host": node.address,
        "npu_node_name": node.name,
        "npu_model": node.model.name if node.model else "unknown",
        "npu_architecture": architecture_of(node),
        "npu_leaf": place.leaf,
        "npu_super_pod": place.super_pod,
        "npu_serial": place.serial,
        "npu_health": _health(node, faults),
        "npu_count": node.capacity,
        "npu_allocatable": node.allocatable,
        "npu_labels": node.labels,
    }
    return {name: value for name, value in variables.items() if value is not None}


def _health(node: NpuNode, faults: list[NodeFault]) -> str:
    if not node.ready:
        return "down"
    holds_back = node.allocatable < node.capacity or not (node.capacity or node.shared)
    if FAULTY in node.annotations or holds_back or any(fault.stops_node for fault in faults):
        return "degraded"
    return "cordoned" if node.cordoned else "healthy"
