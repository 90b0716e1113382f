"""Arrays in, numbers out. Nothing here reads or writes a file."""
