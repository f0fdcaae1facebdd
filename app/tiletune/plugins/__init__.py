"""Finding and loading plugins."""

from tiletune.plugins.catalog import Catalog

__all__ = ["Catalog"]
