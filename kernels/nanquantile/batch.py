from ..quantile.batch import quantile_grad

nanquantile_grad = quantile_grad
