"""Finding and loading plugins."""

from tiletune.plugins.catalog import Catalog, PluginRecord
from tiletune.plugins.discovery import plugin_dir
from tiletune.plugins.switches import set_enabled

__all__ = ["Catalog", "PluginRecord", "plugin_dir", "set_enabled"]
