"""Several stacks of slices become one volume: aligning, matching, blending and refining them."""
