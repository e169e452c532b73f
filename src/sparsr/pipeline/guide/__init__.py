"""A guide within a plan: what its header allows, what each channel learns from it, and its step."""
