from .distribution import strategy as strategy
from .evaluation import MaskEvaluation as MaskEvaluation
from .evaluation import accuracy_in_words as accuracy_in_words
from .kernels import learn_kernels as learn_kernels
from .optimizers import Momentum as Momentum
from .optimizers import Muon as Muon
from .resume import Resume as Resume
