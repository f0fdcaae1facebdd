"""The window. `state` holds what it knows and decides, free of Qt; the rest draws that and forwards clicks."""
