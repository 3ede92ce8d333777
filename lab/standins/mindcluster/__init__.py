"""Stand-ins for MindCluster: the Ascend Operator, and the pods of its components."""
