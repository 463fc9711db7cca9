"""Emulated controller services, and the twin of Services.java."""
