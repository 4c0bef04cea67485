from ..median.meta import median, median_grad

nanmedian, nanmedian_grad = median, median_grad
