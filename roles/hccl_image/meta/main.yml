---
galaxy_info:
  author: npuops
  description: Build the hccl-test image and bring it to the nodes
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
