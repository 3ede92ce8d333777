---
# Every variable: ansible-doc --type role npuops.ascend.hccl_bench

# The cluster. Without this, the one that kubectl uses.
# npu_kubeconfig: ~/.kube/config
# Hosts without Kubernetes: docker, or host for the nodes' own MPI and CANN.
# hccl_bench_launcher: volcano

# A ready image...
# hccl_bench_image: registry.example.com/npu/hccl-test:8.0.RC2
# ...or a name to build one under, and the folder with your CANN toolkit and kernels .run files.
# hccl_image_name: registry.example.com/npu/hccl-test
# hccl_image_installer_dir: ~/cann

hccl_bench_env:
  # Ask your network team for these two. They must match the lossless (PFC) class on the switches,
  # or a healthy cluster measures slow. Left empty, HCCL uses 132 and 4.
  HCCL_RDMA_TC:  # the DSCP value times 4
  HCCL_RDMA_SL:  # the priority, 0 to 7
  HCCL_BUFFSIZE: 2048

# Without a minimum or a baseline, nodes are judged only against each other.
# hccl_bench_min_busbw_inside:      # GB/s
# hccl_bench_min_busbw_across:      # GB/s
# hccl_bench_baseline: baselines/accepted.json

# Taints of your NPU nodes that the test pods may ignore.
# hccl_bench_tolerations: [example.com/npu]
