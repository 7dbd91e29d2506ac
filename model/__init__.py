"""Encoders, projection heads and the checkpoint format."""
