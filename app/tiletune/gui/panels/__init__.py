"""The panels of the window. Each is the Qt twin of a part of `state`."""
