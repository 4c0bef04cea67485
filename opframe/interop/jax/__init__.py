"""JAX: its arrays."""
