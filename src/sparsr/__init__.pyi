from . import api as api
from . import coding as coding
from . import evaluation as evaluation
from . import io as io
from . import learning as learning
from . import methods as methods
from . import physics as physics
from ._core.cancelling import Cancelled as Cancelled
from ._core.cancelling import cancelled_by as cancelled_by
from ._core.errors import SparsrError as SparsrError
from ._core.errors import describe_error as describe_error
from .api import Plan as Plan
from .api import degrade as degrade
from .api import fuse as fuse
from .api import plan as plan
from .api import train as train
from .api import upscale as upscale
from .exams.running import exam as exam
from .image import Image as Image
from .io import load as load
from .io import save as save
from .model import Model as Model
from .report.wording import describe as describe

__version__: str
