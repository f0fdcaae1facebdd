"""Code to read: coloured where it matters, and searchable."""

import re
from collections.abc import Mapping

from PySide6.QtGui import QColor, QSyntaxHighlighter, QTextCursor
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit

from tiletune.gui.theme import colours
from tiletune.gui.widgets.controls import restyle

# Patterns, each with the theme's colour for what it matches.
JSON = {r'"[^"]*":': "link"}
ASSEMBLY = {
    r"\b(?:v_(?:s?mfma|wmma)\w*|[A-Z]+MMA\b[\w.]*|(?:wgmma|mma)\.[\w.]+)": "link",
    r"\b(?:scratch_\w+|STL|LDL)\b": "bad",
    r"^\s*(?:;|//).*|/\*.*?\*/": "muted",
}


class Colouring(QSyntaxHighlighter):
    def __init__(self, view: QPlainTextEdit, tones: Mapping[str, str]) -> None:
        super().__init__(view.document())
        self._tones = list(tones.values())
        self._pattern = re.compile("|".join(f"({pattern})" for pattern in tones))

    def highlightBlock(self, text: str) -> None:
        for found in self._pattern.finditer(text):
            colour = getattr(colours(), self._tones[(found.lastindex or 1) - 1])
            self.setFormat(found.start(), len(found[0]), QColor(colour))


class Finder(QLineEdit):
    """Typing goes to the first match in `view`, and Enter to the next."""

    def __init__(self, view: QPlainTextEdit, placeholder: str) -> None:
        super().__init__(placeholderText=placeholder, clearButtonEnabled=True)
        self.setAccessibleName("Find")
        self._view = view
        view.setCenterOnScroll(True)
        self.textChanged.connect(self._first)
        self.returnPressed.connect(self._next)

    def _next(self) -> None:
        if not self._view.find(self.text()):
            self._first()

    def _first(self) -> None:
        self._view.moveCursor(QTextCursor.MoveOperation.Start)
        restyle(self, "role", "bad" if self.text() and not self._view.find(self.text()) else "")
