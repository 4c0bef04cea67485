import opframe

from ..common.dtypes import IDS
from ..common.moe.sort_cuda import sort
from .route import route_with

opframe.register_kernel("moe_route", backend="cuda", dtypes=IDS, replay=True)(route_with(sort))
