---
galaxy_info:
  author: npuops
  description: Launch a training job, verify it and keep its logs
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
