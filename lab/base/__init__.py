"""What every part of the lab needs of this machine."""
