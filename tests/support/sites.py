"""Kubernetes objects as different sites have them."""

import json

CHIP = "node.kubernetes.io/npu.chip.name"
WORKER = {"workerselector": "dls-worker-node", "kubernetes.io/arch": "arm64"}
NEWEST = {**WORKER, "accelerator": "huawei-Ascend910", "huawei.com/driver.version": "26.1.0"}


def node(name, npus=8, resource="huawei.com/Ascend910", labels=None, annotations=None, address="192.0.2.1"):
    capacity = {"cpu": "192", "memory": "1Ti", "pods": "110", resource: str(npus)}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": dict(labels or {}), "annotations": dict(annotations or {})},
        "status": {
            "capacity": capacity,
            "allocatable": capacity,
            "addresses": [{"type": "InternalIP", "address": address}],
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def unlabelled(name, chip, npus, **annotations):
    """As MindCluster 26.1 leaves it."""
    return node(name, npus, labels={**NEWEST, CHIP: chip}, annotations=annotations)


def labelled(name, chip, npus, accelerator_type, **annotations):
    labels = {"accelerator": "huawei-Ascend910", "host-arch": "huawei-arm", "accelerator-type": accelerator_type}
    return node(name, npus, labels={**WORKER, **labels, CHIP: chip}, annotations=annotations)


def ascend_950(name, npus=8, **annotations):
    labels = {**NEWEST, "accelerator": "huawei-npu", CHIP: "Ascend950PR"}
    return node(name, npus, "huawei.com/npu", labels, annotations)


def cce(name):
    return node(name, 8, "huawei.com/ascend-1980", {"accelerator/huawei-npu": "ascend-1980"})


def hami(name, chip="Ascend910B3", cards=8, slices=4, listed=True):
    register = json.dumps([{"id": str(card), "count": slices, "health": True} for card in range(cards)])
    annotations = {f"hami.io/node-register-{chip}": register} if listed else {}
    return node(name, cards * slices, f"huawei.com/{chip}", annotations=annotations)


def switch_report(status, *codes):
    faults = [json.dumps({"AssembledFaultCode": code}) for code in codes]
    return {"data": {"SwitchInfoCfg": json.dumps({"NodeStatus": status, "FaultCode": faults or None})}}


def noded_report(status, *codes):
    devices = [{"DeviceType": "PSU", "DeviceId": 2, "FaultCode": list(codes)}]
    return {"data": {"NodeInfo": json.dumps({"NodeInfo": {"NodeStatus": status, "FaultDevList": devices}})}}
