---
cluster_kubeconfig: ~/.kube/training
node_labels_gather_facts: false
node_labels_extra:
  example.com/pool: training
hccl_bench_image: registry.example.com/npu/hccl-test:8.5.0-910b
hccl_bench_env:
  HCCL_RDMA_TC: 100
  HCCL_RDMA_SL: 3
