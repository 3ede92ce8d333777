---
# Set NPUOPS_LAB to the folder of a lab that was started with --dir.
lab_dir: "{{ lookup('ansible.builtin.env', 'NPUOPS_LAB') or inventory_dir ~ '/../../.lab' }}"

npu_kubeconfig: "{{ (lab_dir ~ '/kubeconfig') | realpath }}"
hccl_bench_image: "{{ (lookup('ansible.builtin.file', (lab_dir ~ '/lab.json') | realpath) | from_json).image }}"
hccl_bench_note: The NPUs are simulated. No figure here was measured on hardware.
node_labels_gather_facts: false  # these nodes take no ssh
shared_logs_ssh: false
