"""From an image to its result: the plan, and the steps that each block goes through."""
