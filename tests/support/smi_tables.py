"""Tables as npu-smi prints them."""

from ansible_collections.npuops.ascend.plugins.module_utils.npu.facts import Answer, assemble

HEADER = """\
| NPU   Name | Health | Power(W)    Temp(C)    Hugepages-Usage(page)|
| Chip       | Bus-Id | AICore(%)   Memory-Usage(MB)  HBM-Usage(MB) |
"""


def read(**outputs):
    return assemble({key: Answer(output, 0) for key, output in outputs.items()})
