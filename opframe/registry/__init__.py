"""What ops there are: declarations, schemas, the loader and the table of kernels."""
