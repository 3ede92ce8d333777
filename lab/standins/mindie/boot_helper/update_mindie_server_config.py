"""A release has this script. The stand-in has no configuration to update."""
