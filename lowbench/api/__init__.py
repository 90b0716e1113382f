"""The Python calls. Each command is a thin layer over one of them."""
