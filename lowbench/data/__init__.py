"""Datasets: their readers, their images and their class names."""
