"""A stand-in for Volcano: its admission webhooks, job controller and gang scheduler."""
