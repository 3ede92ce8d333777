---
# Every NPU node of the cluster that kubectl uses, with no host list. Options: ansible-doc -t inventory npuops.ascend.npu_nodes
plugin: npuops.ascend.npu_nodes
# kubeconfig: ~/.kube/config
# label_selector: pool=training
