"""A call: arrays in, schema, meta, kernel lookup, kernel, arrays out."""
