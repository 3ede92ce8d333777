---
galaxy_info:
  author: npuops
  description: Give nodes the labels that MindCluster needs for their hardware
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
