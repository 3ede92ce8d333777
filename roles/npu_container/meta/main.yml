---
galaxy_info:
  author: npuops
  description: Run an NPU container, and a training command in it
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
