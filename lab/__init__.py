"""A simulated Ascend cluster on one machine. See docs/lab.md."""
