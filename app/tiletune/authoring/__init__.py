"""Tools for plugin authors."""

from tiletune.authoring.testing import assert_conforms

__all__ = ["assert_conforms"]
