"""A stand-in for every node's kubelet and Ascend device plugin. Each pod runs as ordinary containers."""
