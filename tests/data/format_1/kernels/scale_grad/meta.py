def scale_grad(x, out_grad, factor):
    return x
