"""Paddle: its tensors, its autograd, and our ops with the signatures of its functions."""
