---
# Runs the training playbook on a Docker host, over SSH.
ansible:
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/.collections
    ANSIBLE_PIPELINING: "true"
  playbooks:
    create: ../common/create.yml
    destroy: ../common/destroy.yml
prerun: false
scenario:
  test_sequence: [create, check, converge, idempotence, verify, destroy]
