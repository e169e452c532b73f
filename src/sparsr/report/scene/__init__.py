"""What the viewer shows of one result: its pixels as parts, and the description that places them.

A *scene* is the result's grid, turned upright. Its *layers* are the result, what was acquired and
the error map, each on a grid of its own. A series has a *member* for each channel and volume.
"""
