"""Opens an operator's editor off screen, for `tiletune plugin check`. Arguments: the operator, then architectures."""

import sys
import traceback

from tiletune.architectures import find_arch
from tiletune.plugins import Catalog


def main(name: str, *archs: str) -> int:
    try:
        from PySide6.QtWidgets import QApplication
    except ImportError as error:
        print(f"Not opened: Qt does not load here ({error}).")
        return 0
    from tiletune.gui.kit import open_editor

    faults = []

    # Qt hands an exception in a slot or a paint event to this hook, and goes on.
    def record(kind: type[BaseException], error: BaseException, trace: object) -> None:
        faults.append(error)
        traceback.print_exception(error)

    sys.excepthook = record
    application = QApplication([])
    operator = Catalog.load().operator(name)
    for arch in archs:
        editor = open_editor(operator, find_arch(arch), operator.problem_type.parse())
        editor.grab()
        application.processEvents()
    print("It opens and draws for each architecture.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
