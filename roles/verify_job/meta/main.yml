---
galaxy_info:
  author: npuops
  description: Check a job or a MindIE service, and the cluster under it
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
