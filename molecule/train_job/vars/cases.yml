---
cases:
  - {name: ascend-1x1, kind: ascend_job, replicas: 1, npus: 1}
  - {name: ascend-2x8, kind: ascend_job, replicas: 2, npus: 8}
  - {name: volcano-1x1, kind: volcano_job, replicas: 1, npus: 1}
  - {name: volcano-2x8, kind: volcano_job, replicas: 2, npus: 8}
