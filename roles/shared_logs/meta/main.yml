---
galaxy_info:
  author: npuops
  description: Keep the logs of jobs on shared storage, collect them and prune them
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
