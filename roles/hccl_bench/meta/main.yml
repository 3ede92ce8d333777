---
galaxy_info:
  author: npuops
  description: Say whether a cluster is fit to train, and name the part at fault
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
