from ..common.torch_median import stand_ins

STAND_INS = stand_ins("aten::median")
