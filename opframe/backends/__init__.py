"""One package for each kind of device, with its `Backend` in `backend.py`."""
