"""Errors, folders, digests, downloads and progress: what every layer needs."""
