"""What a scan says about how it was acquired: its noise, data range, slice profile and motion."""
