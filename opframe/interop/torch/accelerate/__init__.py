"""Our ops in place of torch's own operators, as the ops' stand-ins declare."""

from .report import Report
from .switch import accelerate

__all__ = ["Report", "accelerate"]
