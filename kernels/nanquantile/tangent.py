from ..quantile.tangent import quantile_grad

nanquantile_grad = quantile_grad
