"""Lowerings in Python: ATen's operators in terms of opdock's, and of those in the compiled table.

One that is given for a functional form serves the in-place and `out=` forms too. Each is given all
of its positional arguments. Most have been checked by PyTorch, whose own kernel of a functional
form checks a call, allocates its results and then calls the `out=` form.
"""

from opdock_torch._lowerings import attention as attention
from opdock_torch._lowerings import convolution as convolution
from opdock_torch._lowerings import elementwise as elementwise
from opdock_torch._lowerings import factories as factories
from opdock_torch._lowerings import gradients as gradients
from opdock_torch._lowerings import grid_sample as grid_sample
from opdock_torch._lowerings import indexing as indexing
from opdock_torch._lowerings import matrix as matrix
from opdock_torch._lowerings import normalization as normalization
from opdock_torch._lowerings import optimizers as optimizers
from opdock_torch._lowerings import order as order
from opdock_torch._lowerings import pooling as pooling
from opdock_torch._lowerings import random as random
from opdock_torch._lowerings import recurrent as recurrent
from opdock_torch._lowerings import reduction as reduction
from opdock_torch._lowerings import resampling as resampling
from opdock_torch._lowerings.table import LOWERINGS as LOWERINGS
from opdock_torch._lowerings.table import OVERRIDDEN as OVERRIDDEN
from opdock_torch._lowerings.table import Declined as Declined
from opdock_torch._lowerings.table import require as require
