def labels(register, **options):
    return {"npuops.ascend.npu_node_labels": options, "register": register, "ignore_errors": True}


def test_only_what_differs_is_written(lab):
    theirs = {"key": "theirs", "effect": "PreferNoSchedule"}
    lab.patch("nodes", "node-1", {"metadata": {"labels": {"team": "true", "old": "x"}}})
    lab.patch("nodes", "node-3", {"spec": {"taints": [theirs]}})
    untouched = lab.get("nodes", "node-1")["metadata"]["resourceVersion"]
    both = {"nodes": "node-1,node-2", "labels": {"team": True}}
    repair = {"nodes": ["node-3"], "taints": [{"key": "repair", "value": 7}], "cordoned": True}
    play = lab.run_tasks(
        [
            labels("unknown", nodes=["node-4", "nod-2"], labels={"team": "a"}),
            labels("invalid", nodes=["node-4"], labels={"team": "a b"}),
            {**labels("preview", nodes=["node-4"], labels=["team=a"]), "check_mode": True, "diff": True},
            labels("set", **both),
            labels("again", **both),
            labels("tainted", **repair),
            labels("tainted_again", **repair),
        ]
    )
    assert "nod-2" in play["unknown"]["msg"] and "Did you mean node-2" in play["unknown"]["msg"]
    assert "not a valid label value" in play["invalid"]["msg"]
    assert play["preview"]["diff"]["after"] == {"node-4": {"labels": {"team": "a"}}}
    assert "team" not in lab.get("nodes", "node-4")["metadata"]["labels"]
    assert play["set"]["changed_nodes"] == ["node-2"]
    assert lab.get("nodes", "node-2")["metadata"]["labels"]["team"] == "true"
    assert lab.get("nodes", "node-1")["metadata"]["resourceVersion"] == untouched
    assert not play["again"]["changed"] and not play["tainted_again"]["changed"]
    ours = {"key": "repair", "value": "7", "effect": "NoSchedule"}
    assert lab.get("nodes", "node-3")["spec"] == {"taints": [theirs, ours], "unschedulable": True}

    play = lab.run_tasks(
        [
            labels("removed", nodes=["node-1", "node-2"], labels=["team"], state="absent"),
            labels("by_node", labels_by_node={"node-1": {"old": None, "rack": 4}}),
            labels("repaired", nodes=["node-3"], taints=[{"key": "repair"}], cordoned=False, state="absent"),
        ]
    )
    held = lab.get("nodes", "node-1")["metadata"]["labels"]
    assert held["rack"] == "4" and not {"team", "old"} & set(held) and "accelerator" in held
    assert lab.get("nodes", "node-3")["spec"] == {"taints": [theirs]}
