---
training_pool:
  hosts:
    node-1:
    node-2:
