"""The public kit for plugins' config editors.

`ConfigEditor` makes a form from an operator's levers. Subclass it, and override `tilings` to get a diagram or
`extend` to add widgets of your own; then return the class from `Operator.editor`.
"""

from tiletune.gui.kit.diagram import Tiling
from tiletune.gui.kit.editor import ConfigEditor, open_editor

__all__ = ["ConfigEditor", "Tiling", "open_editor"]
