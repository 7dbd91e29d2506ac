"""Training and evaluation of the encoders."""
