def multiply(array, factor):
    return array * factor
