---
# The nodes of `make lab-up`.
npu_nodes:
  hosts:
    node-1: {npu_leaf: leaf-1}
    node-2: {npu_leaf: leaf-1}
    node-3: {npu_leaf: leaf-2}
    node-4: {npu_leaf: leaf-2}
