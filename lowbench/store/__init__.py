"""The SQLite database: its migrations and every query."""
