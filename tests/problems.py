"""Posing a problem to a reconstructor directly, without the pipeline."""

from sparsr.physics import Acquisition, Problem, Profile


def acquisition_of(factors, blur="bicubic", noise=0.0):
    return Acquisition(factors, Profile.per_axis(blur, len(factors)), noise)


def simulated(acquisition, image, rng=None):
    truth, observation = acquisition.simulate(image, rng)
    return truth, observation.data


class Bound:
    """A reconstructor, for any data that was measured in one way."""

    def __init__(self, reconstructor, acquisition):
        self.reconstructor, self.acquisition = reconstructor, acquisition
        self.footprint = reconstructor.footprint(
            acquisition.operator((1,) * len(acquisition.factors))
        )

    def __call__(self, data):
        operator = self.acquisition.operator(data.shape)
        return self.reconstructor.reconstruct(Problem.of(data, operator, self.acquisition.noise))
