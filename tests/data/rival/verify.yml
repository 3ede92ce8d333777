---
# The checks of npu_job_info, with three list calls and no task that loops over the pods.
- name: Read the job
  kubernetes.core.k8s_info: {api_version: batch.volcano.sh/v1alpha1, kind: Job, namespace: default, name: "{{ job }}"}
  register: found

- name: Read every pod that may hold a card
  kubernetes.core.k8s_info:
    kind: Pod
    field_selectors: [status.phase!=Succeeded, status.phase!=Failed]
  register: everyone

- name: Read the rank table
  kubernetes.core.k8s_info: {kind: ConfigMap, namespace: default, name: "rings-config-{{ job }}"}
  register: rings

- name: Find the problems
  ansible.builtin.set_fact:
    findings: >-
      {%- set own, problems, holders = [], [], {} -%}
      {%- for pod in everyone.resources -%}
        {%- set notes = pod.metadata.annotations | default({}) -%}
        {%- set cards = notes.get('huawei.com/AscendReal', '').split(',') | select | sort -%}
        {%- for card in cards -%}
          {%- if holders.setdefault(pod.spec.nodeName ~ card, pod.metadata.uid) != pod.metadata.uid -%}
            {%- set _ = problems.append('given twice: ' ~ card) -%}
          {%- endif -%}
        {%- endfor -%}
        {%- if (pod.metadata.labels | default({})).get('volcano.sh/job-name') == job -%}
          {%- set _ = own.append(pod.metadata.name) -%}
          {%- set devices = (notes['ascend.kubectl.kubernetes.io/ascend-910-configuration'] | from_json).devices -%}
          {%- if pod.status.phase != 'Running'
              or pod.status.containerStatuses | rejectattr('ready') | list
              or pod.status.containerStatuses | sum(attribute='restartCount')
              or cards | length != pod.spec.containers[0].resources.limits['huawei.com/Ascend910'] | int
              or cards != notes['huawei.com/Ascend910'].split(',') | sort
              or cards | length != notes['huawei.com/kltDev'].split(',') | length
              or cards != devices | map(attribute='device_id') | map('regex_replace', '^', 'Ascend910-') | sort -%}
            {%- set _ = problems.append(pod.metadata.name) -%}
          {%- endif -%}
        {%- endif -%}
      {%- endfor -%}
      {{ {'pods': own, 'problems': problems} }}

- name: Require none
  ansible.builtin.assert:
    that:
      - findings.problems | length == 0
      - findings.pods | length == found.resources[0].spec.tasks | sum(attribute='replicas')
      - rings.resources | length == 0 or (rings.resources[0].data['hccl.json'] | from_json).status == 'completed'
