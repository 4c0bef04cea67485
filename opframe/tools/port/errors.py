"""The one error that porting raises."""

from ...core.errors import OpError


class PortError(OpError, ValueError):
    """A declaration that is malformed or unsupported, or a place that cannot be written."""
