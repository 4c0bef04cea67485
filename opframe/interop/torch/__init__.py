"""torch: its tensors, its autograd, and our ops as its operators."""
