from ..median.tangent import median_grad

nanmedian_grad = median_grad
