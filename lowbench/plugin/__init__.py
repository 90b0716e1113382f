"""What a plugin is, and how one is imported, loaded, identified and checked."""
