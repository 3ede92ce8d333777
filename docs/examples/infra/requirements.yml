---
collections:
  # From `ansible-galaxy collection build`. A git URL works too, with `type: git`.
  - name: vendor/npuops-ascend.tar.gz
    type: file
