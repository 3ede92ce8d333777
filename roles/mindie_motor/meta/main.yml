---
galaxy_info:
  author: npuops
  description: Serve a model with MindIE Motor
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
