"""Measurements. Each module is one command, uses loopback only and stops by itself."""
