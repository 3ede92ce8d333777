---
_npu_container_host: "{{ npu_host | default({}, true) }}"
_npu_container_name: "{{ npu_container_name or _npu_container_host.container_name | default('npu-train', true) }}"
_npu_container_train_states:
  started: "{{ 'started' if npu_container_train_command else 'reported' }}"
  reported: reported
  stopped: stopped
  absent: stopped
_npu_container_train_state: "{{ _npu_container_train_states[npu_container_state] }}"
