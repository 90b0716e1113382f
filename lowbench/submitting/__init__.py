"""Submissions: their format, and how they are written, verified and read for publishing."""
