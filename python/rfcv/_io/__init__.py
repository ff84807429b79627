"""The model file. The core reads and writes the trees; the rest is described here, as JSON."""
