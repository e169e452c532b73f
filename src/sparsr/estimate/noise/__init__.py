"""How noisy an image is, judged from the cosine transforms of a few thousand 8x8 patches.

Noise adds the same variance to every patch, while detail varies from patch to patch and fades
with frequency. So the noise shows in the high frequencies of the flattest patches. These are
picked by other frequencies than those measured, or the picking would bias the measure.
Compression shows instead on its own grid of blocks, and dithering in its specks.
"""

from sparsr.estimate.noise.pictures import picture_noise
from sparsr.estimate.noise.scans import scan_noise
from sparsr.estimate.noise.spectra import NONE_FOUND, Noise

__all__ = ["NONE_FOUND", "Noise", "picture_noise", "scan_noise"]
