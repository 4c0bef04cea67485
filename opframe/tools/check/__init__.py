"""`opframe check`: tests kernels against their op's reference."""
