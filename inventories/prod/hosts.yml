---
# List your nodes here, then fill in group_vars/npu_nodes.yml.
npu_nodes:
  hosts:
#   npu-01:                         # the name that `kubectl get nodes` shows
#   npu-02:
#     npu_node_name: 10.0.0.12      # its Kubernetes name, if that differs
#     npu_leaf: leaf-a              # its leaf switch; lets the report blame a switch instead of its nodes
#     ansible_host: 10.0.0.12       # only the docker and host launchers log in to nodes
