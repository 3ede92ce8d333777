"""Labelling 1,000 nodes."""

from tests.support.timing import REPEATS, RIVAL, Line, node_names, ratio_line, time_tasks

LOOPED = 10


def measure(lab, folder):
    nodes, times = node_names(1000), {}
    for repeat in range(REPEATS):
        ours = {"npuops.ascend.npu_node_labels": {"nodes": "{{ nodes }}", "labels": {"ours": "{{ value }}"}}}
        rival = {"kubernetes.core.k8s": {"template": str(RIVAL / "labels.yml.j2")}}
        one = {"kind": "Node", "metadata": {"name": "{{ item }}", "labels": {"looped": "{{ value }}"}}}
        tasks = [
            {"name": "ours", **ours},
            {"name": "rival", **rival},
            {"name": "rival again", **rival},
            {"name": "loop", "kubernetes.core.k8s": {"definition": one}, "loop": nodes[:LOOPED]},
        ]
        variables = {"nodes": nodes, "value": f"v{repeat}"}
        play, seconds = time_tasks(lab, tasks, variables=variables)
        assert len(play["ours"]["changed_nodes"]) == 1000 and play["rival"]["changed"]
        patches = _patches_served(lab)
        _, again = time_tasks(lab, [{"name": "ours again", **ours}], variables=variables)
        writes = _patches_served(lab) - patches
        for name, took in {**seconds, **again}.items():
            times.setdefault(name, []).append(took)

    yield ratio_line("label 1,000 nodes", times["ours"], times["rival"], 2.5)
    yield ratio_line("the same again, with nothing to change", times["ours again"], times["rival again"], 8)
    yield Line("writes in that second run", str(writes), "", "", "none", writes == 0)
    scaled = [took * 1000 / LOOPED for took in times["loop"]]
    yield ratio_line(f"label 1,000 nodes; rival: the usual loop, scaled up from {LOOPED}", times["ours"], scaled)


def _patches_served(lab):
    counters = (line for line in lab.api("GET", "/metrics").splitlines() if line.startswith("apiserver_request_total"))
    writes = (line for line in counters if 'resource="nodes"' in line and ('"PATCH"' in line or '"PUT"' in line))
    return sum(int(float(line.split()[-1])) for line in writes)
