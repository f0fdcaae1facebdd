"""The GPU driver and the simulator, behind one interface."""
