#!/usr/bin/python
# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: hccl_bench
short_description: Say whether a cluster is fit to train, and name the card, port, link or switch at fault
version_added: 1.0.0
description:
  - Runs a preflight, then rounds of C(hccl_test) until the evidence is clear, writes a report and removes what it made.
  - In the O(mode) V(full), the task succeeds only on the verdict V(fit).
  - Check mode looks at the nodes and returns the plan.
  - It handles all hosts in one task, so give it C(run_once), or use the role of the same name.
author: npuops (@npuops)
extends_documentation_fragment:
  - npuops.ascend.kubernetes
  - npuops.ascend.measuring
  - npuops.ascend.upkeep
  - npuops.ascend.support.reading
options:
  hosts:
    description:
      - Inventory names of the nodes. Their C(npu_node_name), C(npu_leaf), C(npu_leaves), C(npu_super_pod),
        C(npu_serial), C(npu_model), C(npu_host) and C(ansible_host) are read.
    type: list
    elements: str
    required: true
  known_good:
    description: Inventory names of nodes known to be good, to test a repaired node against. They join the run.
    type: list
    elements: str
    default: []
  image:
    description: The hccl-test image, or a dictionary from each model to its image. Not used by the V(host) launcher.
    type: raw
  depth:
    description:
      - How far the tests go. V(quick) tests each node alone and each port.
      - V(standard) adds links, pairs, uplinks and a run over all nodes.
      - V(deep) also looks for faults that come and go, bad paths to the spine, and uplinks that are slow under load.
    type: str
    default: standard
    choices: [quick, standard, deep]
  collectives:
    description:
      - Collectives to run beside O(op), on each node alone and in pairs. V(latency) is O(op) with small messages.
      - By default none, and V(alltoall), V(all_gather) and V(latency) at depth V(deep).
    type: list
    elements: str
    choices: [all_reduce, all_gather, alltoall, reduce_scatter, broadcast, latency]
  probes:
    description:
      - Turns tests on or off by name. Each value is V(true), V(false), or a dictionary of that test's options.
      - With the option C(required), a node on which the test could not run is untested.
    type: dict
    default: {}
  max_bytes:
    description: The last message size, at which nodes are compared.
    type: str
    default: 256M
  preflight:
    description:
      - Check cards, links, addresses and versions before any bandwidth test.
      - With the docker and host launchers, turning it off also drops the check for cards that others are using.
    type: bool
    default: true
  min_busbw_inside:
    description: Least bus bandwidth inside a node, in GB/s. A number, or a dictionary from each model to one.
    type: raw
  min_busbw_across:
    description: Least bus bandwidth between nodes, in GB/s. A number, or a dictionary from each model to one.
    type: raw
  min_port_bandwidth:
    description: Least bandwidth of one port in C(hccn_tool -roce_test), in GB/s. A sound 200G port gives 24.4.
    type: float
  baseline:
    description: The C(baseline.json) or C(report.json) of an earlier run, to which this one is held.
    type: path
  tolerance:
    description: The share by which a test may fall below its peers or the baseline.
    type: float
    default: 0.1
  rules:
    description: Acceptance rules. Each is a JMESPath expression over the report, or has a C(name) and an C(expression).
    type: list
    elements: raw
    default: []
  leaf_label:
    description: The node label that names a node's leaf switch, for nodes without C(npu_leaf).
    type: str
    default: npuops.ascend/leaf
  max_cross_leaf_tests:
    description: The most tests between leaves to run at once, to spare other jobs' share of the uplinks.
    type: int
  burn_in:
    description:
      - Keeps the cards and the fabric under load for this long after the usual tests.
      - A number and C(s), C(m) or C(h), up to C(168h).
      - The time budget grows by as much.
    type: str
  limits:
    description:
      - "Changes the limits for what cards and ports report, such as C({link_drops: {warn: 2, fault: 10}})."
      - A limit of V(null) is turned off.
    type: dict
    default: {}
  time_budget:
    description: Seconds after which no new round starts.
    type: int
    default: 3600
  start_timeout:
    description: Seconds for the pods or containers to start, the image pull included.
    type: int
    default: 900
  ssh_timeout:
    description: Seconds for ssh to come up between the pods or containers.
    type: int
    default: 60
  settle_time:
    description: Seconds to wait after a round in which ranks failed or were killed.
    type: int
    default: 10
  ssh_port:
    description: Port of the run's own sshd. By default one from 20000 to 29999, chosen for each run.
    type: int
  report_dir:
    description: Folder on the controller in which each run gets its own.
    type: path
    default: reports
  cluster_name:
    description: The cluster's name in the report. By default the kubeconfig's O(context), or else the inventory's path.
    type: str
  operator:
    description: Who ran the benchmark, for the report. By default the user and the name of the controller.
    type: str
  language:
    description:
      - The language of the report and its findings. V(zh) is Chinese. The keys of C(report.json) stay English.
      - The variable C(hccl_bench_language) also sets it for the cause of a failed job and for the repair bundle.
    type: str
    default: en
    choices: [en, zh]
  note:
    description: A line shown at the top of the report.
    type: str
  queue:
    description: Volcano queue.
    type: str
    default: default
  priority_class:
    description: Priority class of the pods. With one, busy nodes are tested too if the scheduler preempts their jobs.
    type: str
  resource:
    description: The name under which the nodes offer whole NPUs, at a site that has its own. Found from the nodes.
    type: str
  resources:
    description: CPU and memory of each pod, as C(requests) and C(limits), for a ResourceQuota or a LimitRange.
    type: dict
  tolerations:
    description: Taints that the pods tolerate, each as its key or as a Kubernetes toleration.
    type: list
    elements: raw
    default: []
  host_network:
    description: Put the pods on their nodes' network.
    type: bool
    default: false
  image_pull_policy:
    description: When nodes pull the image. By default Kubernetes' own rule, and V(IfNotPresent) with Docker.
    type: str
    choices: [Always, IfNotPresent, Never]
  image_pull_secrets:
    description: Names of Secrets with registry logins.
    type: list
    elements: str
    default: []
    # no_log: false
  quarantine:
    description:
      - How to mark faulty nodes, the worst first.
      - With any mark set, a node that we marked before is released once it passes the test that convicted it.
    type: list
    elements: str
    default: []
    choices: [label, taint, cordon]
  quarantine_max_share:
    description: The most of the cluster's NPU nodes that may carry our marks at once.
    type: float
    default: 0.1
  quarantine_allow_one:
    description: Let one node be marked even where O(quarantine_max_share) of the cluster rounds down to none.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Test the play's nodes through Kubernetes
  npuops.ascend.hccl_bench:
    hosts: "{{ ansible_play_hosts_all }}"
    image: registry.example.com/hccl-test:8.0.RC2
    env:
      HCCL_RDMA_TC: 100
      HCCL_RDMA_SL: 3
  run_once: true
"""

RETURN = r"""
verdict:
  description: V(fit), V(unfit) or V(inconclusive).
  returned: when the run started
  type: str
report:
  description: Path of C(report.json).
  returned: when the run started
  type: str
run_id:
  description: The run's id, which names its folder and marks what it creates.
  returned: when the run started
  type: str
next_command:
  description: The command that opens the report or, unless the cluster is fit, that tests it again after the repair.
  returned: when the run started, unless it is a routine check or the test of a repair
  type: str
ending:
  description: The last lines that the callback C(npuops.ascend.cluster) prints. They give the next command.
  returned: when the run started or a routine check ended
  type: list
  elements: str
faulty_nodes:
  description: Nodes with a finding.
  returned: when the run started
  type: list
  elements: str
untested_nodes:
  description: Nodes that could not be judged. The report gives each one's reason.
  returned: when the run started
  type: list
  elements: str
quarantined_nodes:
  description: Nodes that this run marked.
  returned: with O(quarantine)
  type: list
  elements: str
released_nodes:
  description: Nodes whose marks this run removed.
  returned: with O(quarantine)
  type: list
  elements: str
diagnosis:
  description: What the logs of the failed runs show, as M(npuops.ascend.npu_job_diagnosis) returns it in C(cause).
  returned: when the task fails, and a run of C(hccl_test) failed
  type: dict
plan:
  description: What the run does, in sentences.
  returned: success
  type: list
  elements: str
routine:
  description:
    - The nodes that were C(chosen), the reason for each one that was C(skipped), and the time of all C(last_tests).
    - C(suspects) has the faults that skipped nodes show without a test.
    - C(outcome) is V(passed), V(nothing_idle) or V(gave_way). Check mode has none.
  returned: when a routine check succeeds
  type: dict
"""

from ..module_utils.base.argument_specs import HCCL_BENCH_OPTIONS
from ..module_utils.base.redaction import RedactingModule

ARGUMENTS = {
    "argument_spec": HCCL_BENCH_OPTIONS,
    "supports_check_mode": True,
}


def main() -> None:
    RedactingModule(**ARGUMENTS).fail_json(msg="hccl_bench works only through its action plugin, on the controller.")


if __name__ == "__main__":
    main()
