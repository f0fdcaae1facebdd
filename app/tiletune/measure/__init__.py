"""Verification, timing and the worker."""
