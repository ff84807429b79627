"""Splitters, and the one place where a `cv` argument becomes rows."""
