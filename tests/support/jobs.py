"""Jobs for lab tests."""

IDLE = ["bash", "-c", "trap 'exit 0' TERM; sleep 3000 & wait"]


def job(register, **options):
    return {"npuops.ascend.volcano_job": {"wait_timeout": 120, **options}, "register": register, "ignore_errors": True}


def idle(lab, register, **options):
    return job(register, **{"name": "idle", "image": lab.image, "command": IDLE, "npus": 4, **options})
