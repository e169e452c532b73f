"""A sharp scan of another contrast as the guide to a thick one, learned from the two alone.

Every volume here is float32 with a data range of 1, on nearly cubic voxels, with its slices along
axis 0.
"""
