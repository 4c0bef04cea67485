from ..quantile.meta import quantile, quantile_grad

nanquantile, nanquantile_grad = quantile, quantile_grad
