---
# All that playbooks/hccl_bench.yml and playbooks/cleanup.yml need.
# Replace the user, and the namespace `default` if you set hccl_bench_namespace.
apiVersion: v1
kind: List
items:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: npuops-hccl-bench
    rules:
      - apiGroups: [""]
        resources: [nodes]
        verbs: [get, list, patch]
      - apiGroups: [""]
        resources: [pods]  # to see whose pods hold a node's NPUs
        verbs: [list]
      - apiGroups: [scheduling.volcano.sh]
        resources: [queues]
        verbs: [get]
      - apiGroups: [scheduling.k8s.io]
        resources: [priorityclasses]
        verbs: [get]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      name: npuops-hccl-bench
      namespace: default
    rules:
      - apiGroups: [batch.volcano.sh]
        resources: [jobs]
        verbs: [create, get, list, watch, patch, delete]
      - apiGroups: [coordination.k8s.io]
        resources: [leases]
        verbs: [create, get, list, patch, delete]
      - apiGroups: [""]
        resources: [pods]
        verbs: [get, watch]
      - apiGroups: [""]
        resources: [pods/exec]  # older API servers ask for get, newer ones for create too
        verbs: [get, create]
      # The rest explains a pod that does not start.
      - apiGroups: [""]
        resources: [pods/log]
        verbs: [get]
      - apiGroups: [""]
        resources: [events]
        verbs: [list]
      - apiGroups: [scheduling.volcano.sh]
        resources: [podgroups]
        verbs: [get]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      name: npuops-hccl-bench
      namespace: kube-system
    rules:
      - apiGroups: [""]
        resources: [configmaps]  # the device plugin's fault lists; without it they are reported as not checked
        verbs: [list]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: npuops-hccl-bench
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: npuops-hccl-bench}
    subjects:
      - {kind: User, name: npu-operator}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: npuops-hccl-bench
      namespace: default
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: npuops-hccl-bench}
    subjects:
      - {kind: User, name: npu-operator}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: npuops-hccl-bench
      namespace: kube-system
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: npuops-hccl-bench}
    subjects:
      - {kind: User, name: npu-operator}
