"""Stand-ins for what needs an NPU or cannot run here."""
