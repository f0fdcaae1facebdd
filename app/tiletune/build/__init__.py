"""Toolchains, the build cache and resource reports."""
